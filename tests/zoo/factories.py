from factory import SubFactory
from factory.django import DjangoModelFactory

from tests.zoo.models import Author, Book


class AuthorFactory(DjangoModelFactory):
    class Meta:
        model = Author

    name = "Austen"


class BookFactory(DjangoModelFactory):
    class Meta:
        model = Book

    title = "Emma"
    author = SubFactory(AuthorFactory)
