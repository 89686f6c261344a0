from django.db import migrations

from shops.revoking import add_triggers, drop_triggers


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("authtoken", "0003_tokenproxy"),
        ("shops", "0005_record_what_was_sold"),
    ]

    operations = [
        migrations.RunPython(
            lambda _, editor: add_triggers(editor.connection),
            lambda _, editor: drop_triggers(editor.connection),
        )
    ]
