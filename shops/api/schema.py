"""What drf-spectacular cannot read off the views, as decorators for their classes."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema

from shops.models import SHOP_ORDERINGS
from shops.serializers import CategorySerializer, OfferSerializer, OrderSerializer, ShopSerializer

MAX_BATCH = 200
IDEMPOTENCY_KEY = "[ -~]{1,255}"

PROBLEM = {
    "type": "object",
    "properties": {"detail": {"type": "string"}, "code": {"type": "string"}},
    "required": ["detail"],
}
OUTCOMES = {
    304: OpenApiResponse(None, "Unchanged since the version in If-None-Match."),
    400: OpenApiResponse({"type": "object"}, "Bad input: messages under each field's name."),
    401: OpenApiResponse(PROBLEM, "The token is missing or wrong."),
    403: OpenApiResponse(PROBLEM, "The user lacks the model permission."),
    404: OpenApiResponse(PROBLEM, "There is no such row."),
    409: OpenApiResponse(PROBLEM, "Refused, for the reason in `code`."),
    411: OpenApiResponse(PROBLEM, "The body has no Content-Length."),
    412: OpenApiResponse(PROBLEM, "Changed since the version in If-Match."),
    413: OpenApiResponse(PROBLEM, "The body is over 1 MB."),
    415: OpenApiResponse(PROBLEM, "The body is neither JSON nor a form."),
    422: OpenApiResponse(PROBLEM, "The Idempotency-Key belongs to a different order."),
    503: OpenApiResponse(PROBLEM, "Try again after the seconds in Retry-After."),
}
IGNORED = {"description": "Ignored, so that a shop can be sent back as it was read."}
BAD_BODY = (400, 411, 413, 415)

ID = OpenApiParameter("id", {"type": "integer", "minimum": 1}, "path")
IF_MATCH = OpenApiParameter("If-Match", str, "header", description="The ETag that you read.")
IF_NONE_MATCH = OpenApiParameter("If-None-Match", str, "header", description="An ETag you hold.")
KEY = OpenApiParameter("Idempotency-Key", str, "header", pattern=f"^{IDEMPOTENCY_KEY}$")
IDS = OpenApiParameter(
    "ids",
    {"type": "array", "items": {"type": "integer", "format": "int64"}, "maxItems": MAX_BATCH},
    explode=False,
    description="These shops, in this order, with no filter or ordering. "
    "The answer lists the ids that do not exist under `missing`.",
)
ORDERING = OpenApiParameter(
    "ordering",
    enum=[sign + field for field in ["id", *SHOP_ORDERINGS] for sign in ["", "-"]],
    description="Shops with no value come last.",
)


class ShopRules(OpenApiSerializerExtension):
    """Adds the rules that ShopSerializer keeps in code."""

    target_class = ShopSerializer

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        shop = super().map_serializer(auto_schema, direction)
        shop["properties"]["images"]["items"] |= {
            "format": "uri",
            "pattern": "^[Hh][Tt][Tt][Pp][Ss]?://",
        }
        if direction == "request":
            shop["properties"] |= dict.fromkeys(["id", "created_at", "updated_at"], IGNORED)
            shop["additionalProperties"] = False
        return shop


def operation(method: str, success: Any, others: Any, *parameters: Any, **more: Any) -> Any:
    responses = success | {status: OUTCOMES[status] for status in sorted([*others, 401, 503])}
    return extend_schema(
        methods=method.split(), responses=responses, parameters=[*parameters], **more
    )


def public_read(body: Any, others: Any, *parameters: Any) -> Any:
    return operation("GET", {200: body}, others, *parameters, auth=[{"tokenAuth": []}, {}])


get_shop = public_read(ShopSerializer, [304, 404], ID, IF_NONE_MATCH)
change_shop = operation(
    "PUT PATCH", {200: ShopSerializer}, [*BAD_BODY, 403, 404, 412], ID, IF_MATCH
)
delete = operation("DELETE", {204: None}, [403, 404, 409, 412], ID, IF_MATCH)
list_shops = public_read(ShopSerializer(many=True), [400], IDS, ORDERING)
create_shop = operation("POST", {201: ShopSerializer}, [*BAD_BODY, 403])
list_categories = public_read(CategorySerializer(many=True), [400])
get_offer = public_read(OfferSerializer, [304, 404], ID, IF_NONE_MATCH)
list_offers = public_read(OfferSerializer(many=True), [400, 404], ID)
place_order = operation("POST", {201: OrderSerializer}, [*BAD_BODY, 404, 409, 422], ID, KEY)
list_orders = operation("GET", {200: OrderSerializer(many=True)}, [400])
get_order = operation("GET", {200: OrderSerializer}, [404], ID)
cancel_order = operation("POST", {200: OrderSerializer}, [404], ID, request=None)
