literal_enums: true
content_type_overrides:
  application/x-ndjson: application/octet-stream
post_hooks:
  - ruff check --isolated --no-cache --quiet --target-version py311 --select F401,I,PYI019 --fix-only .
  - ruff format --isolated --no-cache --quiet --target-version py311 --line-length 120 .
