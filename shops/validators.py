import math

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator

MAX_IMAGES = 50

validate_image_url = URLValidator(["http", "https"], message="Enter an http or https URL.")


def validate_images(urls: object) -> None:
    if not isinstance(urls, list) or len(urls) > MAX_IMAGES:
        raise ValidationError(f"Enter a list of at most {MAX_IMAGES} URLs.")
    for url in urls:
        validate_image_url(url)


def validate_finite(number: float) -> None:
    # NaN compares false with everything, so it passes a minimum and a maximum.
    if not math.isfinite(number):
        raise ValidationError("Enter a finite number.")
