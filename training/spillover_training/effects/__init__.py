"""What did a treatment cause?"""
