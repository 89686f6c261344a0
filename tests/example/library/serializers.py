from rest_framework import serializers

from library.models import Book


class BookSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author.name", read_only=True)
    tags = serializers.SlugRelatedField("name", many=True, read_only=True)
    stars = serializers.SerializerMethodField()

    class Meta:
        model = Book
        fields = ["id", "title", "copies", "author", "tags", "stars"]

    def get_stars(self, book):
        return [review.stars for review in book.reviews.all()]
