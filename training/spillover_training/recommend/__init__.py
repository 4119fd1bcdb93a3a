"""What should each user be shown?"""
