import math
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator

MAX_IMAGES = 100

# With the usual code, "invalid", the admin would reword it as "Enter a valid JSON."
_validate_url = URLValidator(["http", "https"], message="Enter an http or https URL.", code="url")


def validate_web_url(url: Any) -> None:
    _validate_url(url)
    # URLValidator lets a NUL or half a surrogate pair through, which PostgreSQL cannot store.
    if not url.isprintable():
        raise ValidationError(_validate_url.message)


def validate_images(urls: object) -> None:
    if not isinstance(urls, list) or len(urls) > MAX_IMAGES:
        raise ValidationError(f"Enter a list of at most {MAX_IMAGES} URLs.")
    for url in urls:
        validate_web_url(url)


def validate_not_nan(number: float) -> None:
    if isinstance(number, float) and math.isnan(number):
        raise ValidationError("Enter a number.")


def validate_storable_time(time: datetime) -> None:
    """PostgreSQL would store such a time, and then Python could not read its row."""
    try:
        time.astimezone(UTC)
    except OverflowError:
        raise ValidationError("In UTC, this time is outside the years 1 to 9999.") from None


def between(low: int, high: int) -> list[Any]:
    # NaN compares false with everything, so it passes both the minimum and the maximum.
    return [validate_not_nan, MinValueValidator(low), MaxValueValidator(high)]
