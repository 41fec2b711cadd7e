"""How fast secrets are found: `python -m benchmarks.redaction [folder of transcripts]`."""

import json
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import medians
from tests.support.leaks import SECRETS
from threadkeep.domain.redaction import Redactor

SIZE = 4_000_000
_WORST = {"names": "password=", "URLs": "a://b:c", "token prefixes": "eyJ", "key headers": "-----BEGIN PRIVATE KEY"}


def megabytes_a_second(work, size):
    return size / 1000 / medians(3, work=work)["work"]


def main(transcripts=None):
    redactor = Redactor(b"benchmark")
    source = "".join(path.read_text() for path in sorted((Path(__file__).parents[1] / "app").rglob("*.py")))
    leaky = "".join(f"{source[index * 10_000 :][:10_000]}\n{text}\n" for index, (text, _) in enumerate(SECRETS))
    texts = {"source code": source, "a secret every 10 kB": leaky}
    texts |= {f"nothing but {name}": unit for name, unit in _WORST.items()}
    print("| Input | MB/s | MB/s at a quarter of the size |\n|---|---|---|")
    for name, unit in texts.items():
        size = SIZE // 20 if unit in _WORST.values() else SIZE
        text = (unit * (size // len(unit) + 1))[:size]
        whole, quarter = (megabytes_a_second(partial(redactor.text, text[:n]), n) for n in (size, size // 4))
        print(f"| {name} | {whole:.1f} | {quarter:.1f} |")
    if transcripts:
        files = [path.read_bytes() for path in Path(transcripts).glob("*.json")]
        work = partial(redactor.value, [json.loads(file) for file in files], in_message=True)
        print(f"| recorded runs, field by field | {megabytes_a_second(work, sum(map(len, files))):.1f} | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
