"""What a load read: the recorder, and the rules that turn its SQL into tags."""
