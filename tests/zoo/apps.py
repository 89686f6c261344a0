from django.apps import AppConfig


class ZooConfig(AppConfig):
    name = "tests.zoo"

    def ready(self):
        for model in self.get_models():  # Every test's flush would have to make them again.
            model._meta.default_permissions = ()
