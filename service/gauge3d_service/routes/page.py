"""The web page: static files, which load nothing from elsewhere."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_ASSETS = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES}
_HEADERS = {
    # A sweep's report is shown within the page, and its styles are inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' blob: data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}


@router.get("/")
def get_page() -> FileResponse:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS)


@router.get("/page/{name:path}")
def get_asset(name: str) -> FileResponse:
    if (path := _ASSETS.get(name)) is None:
        raise HTTPException(404)
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
