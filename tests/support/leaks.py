"""Made-up secrets and their look-alikes, model-labelled. Secrets are assembled here, so no file holds one."""

import base64
import random
import string

_random = random.Random(6)
HEX, UPPER, ALNUM = "0123456789abcdef", string.ascii_uppercase + "234567", string.ascii_letters + string.digits


def noise(length, alphabet=ALNUM):
    return "".join(_random.choices(alphabet, k=length))


def _encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _key_block(label, headers="", *, whole=True):
    lines = [noise(64, ALNUM + "+/") for _ in range(4)]
    begin, end = (f"{'-' * 5}{word} {label.format('PRIVATE' + ' KEY')}{'-' * 5}" for word in ("BEGIN", "END"))
    return "\n".join([begin + headers, *lines, *([noise(10) + "==", end] if whole else [])]), lines[-1]


GITHUB = "gh" + "p_" + noise(36)
PASSWORD = "hun" + "ter2-" + noise(6)
JWT = ".".join([_encoded(b'{"alg":"HS256"}'), _encoded(b'{"sub":"ann"}'), noise(43)])

_PREFIXES = {
    "sk-|ant-api03-": 93, "sk-|proj-": 120, "s|k-": 48, "sk-|or-v1-": 64, "AI|za": 35, "GOC|SPX-": 28, "ya|29.": 90,
    "gs|k_": 52, "xa|i-": 80, "pp|lx-": 48, "r|8_": 37, "h|f_": 34, "hv|s.": 90, "gh|o_": 36, "gh|s_": 36,
    "github|_pat_": 82, "gl|pat-": 20, "ATA|TT3": 180, "np|m_": 36, "py|pi-AgE": 100, "ci|o": 32, "dckr|_pat_": 27,
    "xo|xb-1234-": 34, "sk|_live_": 24, "wh|sec_": 32, "lin|_api_": 40,
}  # fmt: skip
_TOKENS = [
    *(prefix.replace("|", "") + noise(length) for prefix, length in _PREFIXES.items()),
    *(prefix + noise(16, UPPER) for prefix in ("AK" + "IA", "AS" + "IA")),
    "ruby" + "gems_" + noise(48, HEX),
    "do" + "p_v1_" + noise(64, HEX),
    "S" + f"G.{noise(22)}.{noise(43)}",
    GITHUB,
    JWT,
]
_SETTINGS = [
    ("postgres://app:<>@db.internal:5432/app", PASSWORD),
    ("redis://:<>@cache:6379", noise(20)),
    ("mongodb+srv://app:<>@cluster/db?w=1", "p@ss" + noise(5)),
    ("https://ann:<>@git.internal/repo.git", "sword" + "fish"),
    ("curl -u ann:<> localhost", PASSWORD),
    ("Authorization: Bearer <>", noise(40)),
    ('curl -H "authorization: Basic <>" localhost', base64.b64encode(b"ann:" + PASSWORD.encode()).decode()),
    ("{'Authorization': 'Token <>'}", noise(40, HEX)),
    ("Proxy-Authorization: <>", noise(32)),
    ("X-Api-Key: <>", noise(32, HEX)),
    ("export AWS_SECRET_ACCESS_KEY=<>", noise(40, ALNUM + "/+")),
    ("aws_secret_access_key = <>", noise(40, ALNUM + "/+")),
    ("DB_PASSWORD=<>\nDB_PORT=5432", "sword" + "fish"),
    ("PGPASSWORD=<> psql", PASSWORD),
    ("SMTP_PASS='<>'", "Tr0ub4" + "dor&3"),
    ("ADMIN_PASSWORD=<>", "Tr0ub4" + "dor&3"),
    ("JWT_SECRET=<>", "moonlight" + "sonata"),
    ('SECRET_KEY = "<>"', "django-insecure-" + noise(40, ALNUM + "!@#%^&*(-_=+)")),
    ("MAILGUN_KEY=<>", noise(32, HEX)),
    ("Endpoint=x;AccountKey=<>;Suffix=y", noise(86, ALNUM + "/+") + "=="),
    ("Server=db;Password=<>;Pooling=true", PASSWORD),
    ("//registry.internal/:_authToken=<>", noise(36)),
    ("GET /v1/maps?api_key=<>&zoom=3", noise(32, HEX)),
    ("mysql --password=<> app", "sword" + "fish"),
    ('{"password": "<>", "user": "ann"}', "correct horse " + "battery staple"),
    ('{"password": "<>"}', 'a\\"b\\\\' + noise(8)),
    ('{"password": <>}', "8" + noise(7, "0123456789")),
    ('{"clientSecret":"<>"}', noise(32)),
    ('{"refresh_token": "<>"}', noise(64, HEX)),
    ("db:\n  password: <>\n  port: 5432", "hun" + "ter2"),
    ("db:\n  password: <>\n", "sword" + "fish"),
    ("  POSTGRES_PASSWORD: <>\n", "purple-monkey" + "-dishwasher"),
    ("- name: API_TOKEN\n  value: <>\n", noise(32)),
    ("api_key: '<>'", noise(24)),
    ('password: str = "<>"', PASSWORD),
    ("psql --password <> app", PASSWORD),
    ("deploy --token <> --prod", noise(32)),
    ("mysql -u root -p<> app", PASSWORD),
    ("CREATE ROLE app WITH PASSWORD '<>';", "sword" + "fish"),
    ("<password><></password>", PASSWORD),
    ("**Password:** <>", PASSWORD),
    ("my password is <>", PASSWORD),
    ("the wifi password is <>", "Blue" + "Heron"),
    ("password=<>", "YourMove" + "#4471"),
    ("My password is <>.", "sword" + "fish"),
    ("DB_PASSWORD_PROD=<>", "sword" + "fish"),
    ("API_KEY_EU=<>", noise(32, HEX)),
    ("ENV DB_PASSWORD <>", "sword" + "fish"),
    ("Cookie: lang=en; session=<>", noise(32)),
    ("machine db.internal login ann password <>", "sword" + "fish"),
    ("    client-key-data: <>", noise(400, ALNUM + "+/")),
    ("https://<>:x-oauth-basic@git.internal/repo.git", GITHUB),
    ("GET /me?access_token=<>", JWT),
    ("GET /file?token=<>", GITHUB),
    ("\x1b[32m<>\x1b[0m", GITHUB),
]

SECRETS = [
    *((f"Use this one:\n{token}\nand retry.", token) for token in _TOKENS),
    *((template.replace("<>", value), value) for template, value in _SETTINGS),
    *map(_key_block, ("{}", "RSA {}", "EC {}", "OPENSSH {}")),
    _key_block("PGP {} BLOCK", "\nVersion: GnuPG v2\n"),
    _key_block("RSA {}", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n"),
    _key_block("RSA {}", whole=False),
]
"""Each a text, and the part of it that must go."""

LOOK_ALIKES = [
    f"commit {noise(40, HEX)}",
    f"sha256:{noise(64, HEX)}",
    f"task-{noise(32, HEX)}",
    f"disk-{noise(32, HEX)}",
    f"call_{noise(24)}",
    f'"integrity": "sha512-{noise(86)}=="',
    f'"next_page_token": "{noise(32)}"',
    f"Idempotency-Key: {noise(32, HEX)}",
    f"CACHE_KEY={noise(32, HEX)}",
    f'"public_key": "{noise(44)}"',
    f"ssh-ed25519 {noise(68)} ann@laptop",
    f"data:image/png;base64,{noise(40)}/{_TOKENS[4]}",
    f"-----BEGIN PUBLIC KEY-----\n{noise(64)}\n-----END PUBLIC KEY-----",
    "The file starts with -----BEGIN RSA PRIVATE" + " KEY----- and a line break.",
    "gh" + "p_" + "x" * 36,
    f"https://b.s3.amazonaws.com/a?X-Amz-Credential={'AS' + 'IA' + noise(16, UPPER)}%2F20260101%2Fus-east-1%2Fs3"
    f"%2Faws4_request&X-Amz-Security-Token={noise(300)}&X-Amz-Signature={noise(64, HEX)}",
    f"https://firebasestorage.googleapis.com/v0/b/a/o/b.png?alt=media&token={noise(8, HEX)}-{noise(27, HEX)}",
    f"https://app.test/verify/{JWT}",
    f"https://graph.test/users?$skiptoken={noise(40)}",
    f'{{"token": "0x{noise(40, HEX)}"}}',
    *(f'{{"{name}": "{noise(32)}"}}' for name in ("file_token", "booking_token", "ClientToken", "DEDUP_KEY")),
    f'{{"next_cursor": "{JWT}"}}',
    *"""{"pwd": "/Users/ann"}
{"password": "Passwort"}
password: "#login-pw"
"FAIL_TO_PASS": "tests/test_a.py::test_b2"
The --password option is optional.
docker run --name mysql -p3306:3306 mysql
123e4567-e89b-12d3-a456-426614174000
password: str
password: LoginFlow | None = None
token = r"[0-9a-zA-Z]{16,}"
auth: *(optional)* How to sign in.
get_api(token=token).assign_group(item)
def find(parent: Path, token: _StrPathToken):
HEADER_AUTH_KEY = "link-auth"
password: Optional[str] = None
    password: SecretStr
  password: string;
max_tokens=4096
"input_tokens": 123456789012
token = self.tokenizer.next_token()
token = default_token_generator.make_token(user)
connect(user=user, password=password)
authenticate(username=username, password=password1)
password = settings_dict['PASSWORD']
password = os.environ["DB_PASSWORD"]
SECRET_KEY=os.getenv("SECRET_KEY")
apiKey: process.env.OPENAI_API_KEY,
const accessToken = response.data.accessToken;
if password == confirmation:
OPENAI_API_KEY=your-api-key-here
API_KEY=<your key>
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=$PGPASS
token: ${{ secrets.GITHUB_TOKEN }}
PASSWORD=
"password": ""
"password": null
"password": "********"
"password": {"type": "string"}
"password": "This field is required."
"password": "Password must have 8 characters"
User.objects.create_user('ann', password='secret')
login(password="testpass")
input("Password: ") or print("done")
password: required
:param password: the user's password
Enter your password: it is never shown.
Authorization: Bearer <token>
Authorization: Bearer $TOKEN
Authorization: Bearer YOUR_ACCESS_TOKEN
headers = {"Authorization": f"Bearer {token}"}
Authorization: required for administrators
postgres://user:password@localhost/db
postgres://{user}:{password}@{host}/db
https://localhost:8080/@ann/posts?mail=a@b.c
git@github.com:owner/repo.git
docker run -u 1000:1000 image
PWD=/home/ann/project2
private_key: /etc/ssl/private/site.pem
eos_token = "<|endoftext|>"
reset_url_token = "set-password"
SESSION_KEY = "_auth_user_id"
primary_key=True
secret = base64.b64decode(encoded)
"token": "punctuation.definition.string"
"token": "gift_card_7504069"
pip install sk-learn-compatible-estimators
first_pass = "tokenize"
hf_hubDownloadWithProgressCallbackHandler""".splitlines(),
]
