"""Every process logs to standard error, one JSON object a line."""

import logging

from pythonjsonlogger.json import JsonFormatter


def log_as_json(role: str, level: str = "warning") -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger", "process": "pid"}
    fields = ["levelname", "name", "process", "message"]
    handler.setFormatter(JsonFormatter(fields, rename_fields=names, static_fields={"role": role}, timestamp=True))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("gauge3d_service", "gauge3d_workers"):
        logging.getLogger(package).setLevel(level.upper())
