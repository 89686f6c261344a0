from django.db import models


class Receipt(models.Model):
    """Proof that a request has taken effect, so that a repeat of it has none."""

    key = models.CharField(max_length=64, primary_key=True, help_text="Which request, hashed.")
    content = models.CharField(max_length=64, help_text="What it asked for, hashed.")
    row_id = models.CharField(max_length=64, blank=True, help_text="The row that it saved.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.key
