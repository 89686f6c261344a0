from typing import Any

from django.conf import settings
from django.contrib.auth import authenticate
from rest_framework.authtoken.models import Token
from rest_framework.exceptions import ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import AllowAny, IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from shops.accounts import one_guess_at_a_time, stored_username, token_for
from shops.api import schema
from shops.api.base import WithoutETag, read_body
from shops.api.errors import Problem
from shops.serializers.accounts import CredentialsSerializer, SignUpSerializer, TokenSerializer


class WithoutToken(WithoutETag, GenericAPIView[Any]):
    authentication_classes = []  # A client may still be sending a token that was revoked.
    permission_classes = [AllowAny]


@schema.sign_up
class SignUp(WithoutToken):
    """Make a buyer's account, and get its token."""

    serializer_class = SignUpSerializer

    def post(self, request: Request) -> Response:
        if not settings.SIGNUP_OPEN:
            raise Problem(403, "signup_closed", "Sign-up is closed. SHOPSITE_SIGNUP=1 opens it.")
        serializer = self.get_serializer(data=read_body(request))
        serializer.is_valid(raise_exception=True)
        return Response(TokenSerializer(token_for(serializer.save())).data, status=201)


@schema.log_in
class LogIn(WithoutToken):
    """Get the token that goes in your `Authorization` header, after the word `Token`."""

    serializer_class = CredentialsSerializer

    def post(self, request: Request) -> Response:
        serializer = self.get_serializer(data=read_body(request))
        serializer.is_valid(raise_exception=True)
        username = stored_username(serializer.validated_data["username"])
        password = serializer.validated_data["password"]
        with one_guess_at_a_time(request):
            user = authenticate(request, username=username, password=password)
        if getattr(request, "axes_locked_out", False):
            wait_s = int(settings.AXES_COOLOFF_TIME.total_seconds())
            problem = {"code": "locked_out", "detail": "Too many wrong passwords. Try again later."}
            return Response(problem, status=429, headers={"Retry-After": str(wait_s)})
        if not (token := user and token_for(user)):
            raise ValidationError({"non_field_errors": ["The username or password is wrong."]})
        return Response(TokenSerializer(token).data)


@schema.log_out
class LogOut(WithoutETag):
    """Revoke your token, on every device that has it."""

    permission_classes = [IsAuthenticated]

    def post(self, request: Request) -> Response:
        Token.objects.filter(pk=str(request.auth)).delete()
        return Response(status=204)
