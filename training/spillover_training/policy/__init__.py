"""What would a network policy do?"""
