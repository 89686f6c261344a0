from django.db import migrations, models

import shops.validators


class Migration(migrations.Migration):
    dependencies = [
        ("shops", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="shop",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="The shop's id in the list that it is imported from.",
                max_length=100,
                null=True,
                unique=True,
                verbose_name="external id",
            ),
        ),
        migrations.AddField(
            model_name="shop",
            name="phone",
            field=models.CharField(blank=True, db_default="", default="", max_length=100),
        ),
        migrations.AddField(
            model_name="shop",
            name="website",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="An http or https URL.",
                max_length=2048,
                validators=[shops.validators.validate_web_url],
            ),
        ),
        migrations.AddIndex(
            model_name="shop",
            index=models.Index(fields=["latitude", "longitude"], name="shop_by_position"),
        ),
    ]
