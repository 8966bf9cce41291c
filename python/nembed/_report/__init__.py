"""What a person learns from a map: its scores and its pictures."""
