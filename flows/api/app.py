"""The routes of the API."""

import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic_core import to_json
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException

from msmodels.flows.api.answers import Answerer
from msmodels.flows.api.request_queue import RequestQueue
from msmodels.flows.api.schemas import IMAGE_BODY, REFUSALS, Answer, ModelStatus, Status
from msmodels.flows.api.served_model import ModelWatcher
from msmodels.flows.api.settings import ApiSettings
from msmodels.flows.api.uploads import Folders, Upload, receive
from msmodels.tasks.prediction.predict import OK
from msmodels.tasks.runtime.server.guard import SameOriginOnly
from msmodels.threads import thread_count

Credentials = Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(auto_error=False))]
Name = Annotated[str, Query(description="The file's name, for the answer's `path`. NIfTI files need it.")]
Part = Annotated[str | None, Query(description="Which image of a file that holds several, such as `t3`.")]


def create_app(watcher: ModelWatcher, settings: ApiSettings, token: str, scratch: Path) -> FastAPI:
    """Uploads and their results lie below ``scratch`` until they are answered."""
    app = FastAPIOffline(
        title="msmodels",
        version=version("msmodels"),
        description="Predicts one image a request. To try it here, give the token under Authorize.",
        redoc_url=None,
        exception_handlers={HTTPException: _refusal},
    )
    app.add_middleware(SameOriginOnly)
    answerer = Answerer(settings.reading, watcher.options, settings.max_pixels)
    queue, folders = RequestQueue(settings.max_requests, thread_count()), Folders(scratch)

    def respond(upload: Upload) -> Response:
        served = watcher.current()
        code, row = answerer.answer(upload, served.model)
        return _json(row | served.identity(), code)

    @app.post("/predict", response_model=Answer, responses=REFUSALS, openapi_extra=IMAGE_BODY)
    async def predict(request: Request, given: Credentials, name: Name = "image", part: Part = None) -> Any:
        """Predict the image file that is the body."""
        _check_token(given, token)
        async with AsyncExitStack() as stack:
            with queue.place():
                upload = Upload(stack.enter_context(folders.lend()), name, part)
                await receive(request, upload, settings.max_megabytes)
                response = await queue.run(request, lambda: respond(upload))
            # The client need not wait while its files are deleted.
            response.background = BackgroundTask(stack.pop_all().aclose)
            return response

    @app.get("/model", response_model=ModelStatus, responses={401: REFUSALS[401]})
    def model(given: Credentials) -> Any:
        """The model in use. The status says so if its file now holds another, which cannot be used."""
        _check_token(given, token)
        return _json(watcher.current().identity() | {"status": watcher.problem or OK})

    @app.get("/health")
    async def health() -> Status:
        """Whether the server takes requests. It needs no token, and does not wait in the queue."""
        return Status(status=OK)

    return app


def _check_token(given: HTTPAuthorizationCredentials | None, token: str) -> None:
    if not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
        reason = "The token is wrong." if given else "Send the header Authorization: Bearer TOKEN."
        raise HTTPException(HTTPStatus.UNAUTHORIZED, reason, {"WWW-Authenticate": "Bearer"})


async def _refusal(request: Request, error: HTTPException) -> Response:
    return _json({"status": error.detail}, error.status_code, error.headers)


def _json(content: object, code: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None) -> Response:
    """JSON has no NaN, so a missing number is null. NumPy's numbers become Python's."""
    body = to_json(content, inf_nan_mode="null", fallback=lambda number: number.item())
    return Response(body, code, headers, "application/json")
