import factory

from library import models


class AuthorFactory(factory.django.DjangoModelFactory):
    name = "Austen"

    class Meta:
        model = models.Author


class BookFactory(factory.django.DjangoModelFactory):
    title = "Emma"
    author = factory.SubFactory(AuthorFactory)

    class Meta:
        model = models.Book
