"""What the first migration imports. A released migration is never edited."""
