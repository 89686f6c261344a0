"""What drf-spectacular cannot read off the views, as decorators for their classes."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema

from shops.idempotency import KEY_PATTERN
from shops.models import SHOP_ORDERINGS
from shops.serializers import CategorySerializer, OfferSerializer, OrderSerializer, ShopSerializer
from shops.serializers.accounts import TokenSerializer

MAX_BATCH = 200

PROBLEM = {
    "type": "object",
    "properties": {"detail": {"type": "string"}, "code": {"type": "string"}},
    "required": ["detail"],
}
OUTCOMES = {
    304: OpenApiResponse(None, "Unchanged since the version in If-None-Match."),
    400: OpenApiResponse({"type": "object"}, "Bad input: messages under each field's name."),
    401: OpenApiResponse(PROBLEM, "The token is missing or wrong."),
    403: OpenApiResponse(PROBLEM, "The user lacks the model permission, or sign-up is closed."),
    404: OpenApiResponse(PROBLEM, "There is no such row."),
    409: OpenApiResponse(PROBLEM, "Refused, for the reason in `code`."),
    411: OpenApiResponse(PROBLEM, "The body has no Content-Length."),
    412: OpenApiResponse(PROBLEM, "If-Match or If-None-Match does not hold."),
    413: OpenApiResponse(PROBLEM, "The body is over 1 MB."),
    415: OpenApiResponse(PROBLEM, "The body is neither JSON nor a form."),
    422: OpenApiResponse(PROBLEM, "The Idempotency-Key was used for another request."),
    429: OpenApiResponse(PROBLEM, "Too many wrong passwords from this address."),
    503: OpenApiResponse(PROBLEM, "Try again after the seconds in Retry-After."),
}
IGNORED = {"description": "Ignored, so that a row can be sent back as it was read."}
BAD_BODY = (400, 411, 413, 415)

ID = OpenApiParameter("id", {"type": "integer", "minimum": 1, "example": 1}, "path")
IF_MATCH = OpenApiParameter("If-Match", str, "header", description="The ETag that you read.")
IF_NONE_MATCH = OpenApiParameter("If-None-Match", str, "header", description="An ETag you hold.")
KEY = OpenApiParameter("Idempotency-Key", str, "header", pattern=f"^{KEY_PATTERN}$")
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
        # The schema has one Shop, in a list or alone, so the distance is an optional part of it.
        shop["properties"]["distance_m"] = {
            "type": "number",
            "description": "Metres from `near`, in a list that has it. Ignored in a request.",
        }
        if direction == "request":
            shop["properties"] |= dict.fromkeys(["id", "created_at", "updated_at"], IGNORED)
        return shop


def complete_components(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A postprocessing hook, for what no serializer declares."""
    components = result["components"]["schemas"]
    for name, body in components.items():
        if name.endswith("Request"):
            body["additionalProperties"] = False
    for name in ["OfferRequest", "PatchedOfferRequest"]:
        components[name]["properties"]["id"] = IGNORED
    del components["PatchedOfferRequest"]["properties"]["stock"]
    components["PaginatedShopList"]["properties"]["missing"] = {
        "type": "array",
        "items": {"type": "integer", "format": "int64"},
        "description": "With `ids` only: those that do not exist.",
    }
    return result


def sends(name: str, description: str, *statuses: int) -> OpenApiParameter:
    """A header of the responses with these statuses, or of every response."""
    return OpenApiParameter(
        name, str, "header", description=description, response=[*statuses] or True
    )


CACHE_CONTROL = sends("Cache-Control", "Who may store the answer.")
CACHE_STATUS = sends("Cache-Status", "Its `detail` says where the answer came from.", 200, 304)
ETAG = sends("ETag", "This version, for If-Match and If-None-Match.", 200, 201, 304)
LOCATION = sends("Location", "The new row's URL.", 201)
REPLAYED = sends("Idempotent-Replayed", "`true` if this repeat changed nothing.", 200, 201)
RETRY_AFTER = sends("Retry-After", "Seconds to wait before trying again.", 429, 503)
CONDITIONS = (ID, IF_MATCH, IF_NONE_MATCH)


def operation(
    method: str, success: Any, others: Any, *parameters: Any, example: Any = None, **more: Any
) -> Any:
    """`example` is the body that the reference fills in. It must succeed on the demo's data."""
    refusals = {412, 503, *others, *([] if more.get("auth") == [] else [401])}
    return extend_schema(
        methods=method.split(),
        responses=success | {status: OUTCOMES[status] for status in sorted(refusals)},
        parameters=[*parameters, CACHE_CONTROL, RETRY_AFTER],
        examples=[OpenApiExample("Example", example, request_only=True)] if example else None,
        **more,
    )


def public_read(body: Any, others: Any, *parameters: Any) -> Any:
    """Every one is cached."""
    others, parameters = (
        [*others, 304],
        (*parameters, IF_MATCH, IF_NONE_MATCH, ETAG, CACHE_STATUS),
    )
    return operation("GET", {200: body}, others, *parameters, auth=[{"tokenAuth": []}, {}])


def change(methods: str, body: Any, example: Any) -> Any:
    refusals = [*BAD_BODY, 403, 404]
    return operation(methods, {200: body}, refusals, *CONDITIONS, ETAG, example=example)


def create(body: Any, others: Any, *parameters: Any, example: Any) -> Any:
    refusals = [*BAD_BODY, *others]
    return operation("POST", {201: body}, refusals, *parameters, LOCATION, example=example)


SHOP = {"name": "Tea & Maps", "category": "Tea room", "area": "Old Town", "avg_price": 6.5}
OFFER = {"title": "A pot of tea for two", "price": 4.5, "stock": 20, "pay_within_s": 900}
CREDENTIALS = {"username": "buyer", "password": "three blue kettles"}

get_shop = public_read(ShopSerializer, [404], ID)
change_shop = change("PUT PATCH", ShopSerializer, {"name": "The Copper Kettle", "rating": 4.8})
delete = operation("DELETE", {204: None}, [403, 404, 409], *CONDITIONS)
list_shops = public_read(ShopSerializer(many=True), [400], IDS, ORDERING)
create_shop = create(ShopSerializer, [403], ETAG, example=SHOP)
list_categories = public_read(CategorySerializer(many=True), [400])

get_offer = public_read(OfferSerializer, [404], ID)
change_offer = change("PATCH", OfferSerializer, {"title": "Coffee and two cakes"})
list_offers = public_read(OfferSerializer(many=True), [400, 404], ID)
create_offer = create(OfferSerializer, [403, 404], ID, ETAG, example=OFFER)
restock = operation(
    "POST",
    {200: OfferSerializer},
    [*BAD_BODY, 403, 404, 422],
    *(ID, KEY, ETAG, REPLAYED),
    example={"quantity": 10},
)

place_order = create(OrderSerializer, [404, 409, 422], ID, KEY, REPLAYED, example={"quantity": 1})
list_orders = operation("GET", {200: OrderSerializer(many=True)}, [400])
get_order = operation("GET", {200: OrderSerializer}, [404], ID)
cancel_order = operation("POST", {200: OrderSerializer}, [*BAD_BODY, 404, 409], ID, request=None)
pay_order = operation("POST", {200: OrderSerializer}, [*BAD_BODY, 403, 404, 409], ID, request=None)

sign_up = operation("POST", {201: TokenSerializer}, [*BAD_BODY, 403], example=CREDENTIALS, auth=[])
log_in = operation("POST", {200: TokenSerializer}, [*BAD_BODY, 429], example=CREDENTIALS, auth=[])
log_out = operation("POST", {204: None}, [], request=None)
