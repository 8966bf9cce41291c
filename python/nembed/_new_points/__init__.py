"""What a finished map does with new rows and new places."""
