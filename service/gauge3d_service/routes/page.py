"""The web page: three static files, which load nothing from elsewhere."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "page"
_HEADERS = {
    # A report that is fetched with a token opens under this policy, and its styles are inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


@router.get("/")
def get_page() -> FileResponse:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS)


@router.get("/page/{name}")
def get_asset(name: Literal["app.js", "bundle.js", "style.css"]) -> FileResponse:
    return FileResponse(_FOLDER / name, headers=_HEADERS)
