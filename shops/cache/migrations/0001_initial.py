from django.db import migrations

from shops.cache import triggers


class Migration(migrations.Migration):
    initial = True
    operations = (
        migrations.RunPython(
            lambda apps, editor: triggers.create_table(editor.connection),
            lambda apps, editor: triggers.drop_table(editor.connection),
        ),
    )
