from typing import Any

from django.contrib.auth import password_validation
from django.contrib.auth.models import User
from django.core import exceptions
from django.db import IntegrityError, transaction
from rest_framework import serializers

from shops.accounts import usernames_like
from shops.fields import CharField
from shops.serializers.strict import KnownFieldsOnly

TAKEN = "Another user has this name."


class CredentialsSerializer(KnownFieldsOnly):
    username = CharField(max_length=150)
    password = CharField(
        max_length=1000, trim_whitespace=False, write_only=True, style={"input_type": "password"}
    )

    def validate_username(self, username: str) -> str:
        return User.normalize_username(username)


class SignUpSerializer(CredentialsSerializer):
    def validate_username(self, username: str) -> str:
        username = super().validate_username(username)
        User._meta.get_field("username").run_validators(username)
        if usernames_like(username):
            raise serializers.ValidationError(TAKEN)
        return username

    def validate(self, attrs: Any) -> Any:
        try:
            password_validation.validate_password(
                attrs["password"], User(username=attrs["username"])
            )
        except exceptions.ValidationError as error:
            raise serializers.ValidationError({"password": error.messages}) from None
        return attrs

    def create(self, validated_data: Any) -> User:
        user = User(username=validated_data["username"])
        user.set_password(validated_data["password"])  # Slow, so not in the transaction.
        try:
            with transaction.atomic():
                user.save()
        except IntegrityError:  # Someone took the name meanwhile.
            raise serializers.ValidationError({"username": [TAKEN]}) from None
        return user


class TokenSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(source="user.username", read_only=True)
    token = serializers.CharField(source="key", read_only=True)
