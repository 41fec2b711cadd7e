"""Texts that agents must send back unchanged, and made-up secrets as people type them. Model-labelled.

An entry is a text or a JSON value. In a secret's entry, `<>` stands where the secret goes.
"""

import base64

from tests.support.leaks import ALNUM, HEX, UPPER, noise

B64 = ALNUM + "+/"
UUID = "-".join(noise(length, HEX) for length in (8, 4, 4, 4, 12))


def _jwt(claims):
    parts = (b'{"alg":"HS256","typ":"JWT"}', claims)
    return ".".join([*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), noise(43)])


ORDINARY = [
    # Links
    "Download: https://storage.googleapis.com/reports/q3.pdf?X-Goog-Algorithm=GOOG4-RSA-SHA256&X-Goog-Credential="
    "etl%40acme.iam.gserviceaccount.com%2F20260301%2Fauto%2Fstorage%2Fgoog4_request"
    f"&X-Goog-Signature={noise(128, HEX)}",
    f"https://acme.blob.core.windows.net/scans/17.tif?sv=2024-05-04&se=2026-03-02T10%3A00Z&sp=r&sig={noise(43)}%3D",
    f"![chart](https://d111.cloudfront.net/c.png?Expires=1772445600&Signature={noise(90)}__"
    f"&Key-Pair-Id=K{noise(13, UPPER)})",
    {"signedUrl": "https://xyz.supabase.co/storage/v1/object/sign/cv/ann.pdf?token=" + _jwt(b'{"url":"cv/ann.pdf"}')},
    f"curl -O 'https://raw.githubusercontent.com/acme/private/main/setup.sh?token=GHSAT0{noise(34, UPPER)}'",
    f"https://acme.s3.amazonaws.com/inv.csv?AWSAccessKeyId={'AK' + 'IA' + noise(16, UPPER)}"
    f"&Expires=1772445600&Signature={noise(27)}%3D",
    f"Confirm your seat at https://tickets.example.org/confirm?order=8841&token={noise(32, HEX)} within a day.",
    f"Join: https://us02web.zoom.us/j/84512345678?pwd={noise(32)}",
    # Cursors and handles
    {"NextToken": noise(120, B64) + "==", "Reservations": []},
    {"nextSyncToken": "CPDAlvWDx70CEPDAlvWDx70CGAU=", "items": []},
    f"<NextContinuationToken>{noise(56, B64)}</NextContinuationToken>",
    f"aws logs get-log-events --log-group-name api --next-token f/{noise(56, '0123456789')}",
    {"@odata.deltaLink": f"https://graph.microsoft.com/v1.0/me/messages/delta?$deltatoken={noise(70)}"},
    {"pagination": {"token": noise(28), "has_more": True}},
    f"resume_token = '{noise(60, HEX)}'",
    {"taskToken": noise(96, B64), "output": "{}"},
    {"LastEvaluatedKey": {"pk": {"S": "USER#4412"}}, "ReceiptHandle": noise(80, B64)},
    {"offer_token": "off_" + noise(22), "departure_token": noise(64) + "="},
    # Ids and addresses
    f"Swap 5 ETH, tokenIn=0x{noise(40, HEX)} token: 0x{noise(40, HEX)}",
    {"token": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", "chain": "solana", "amount": 12},
    {"spreadsheet_token": "shtcn" + noise(22), "folder_token": "fldcn" + noise(22)},
    f"PARTITION_KEY={UUID}\nROUTING_KEY=orders.eu-west-1.created",
    {"Bucket": "acme-logs", "Key": f"2026/03/01/{noise(16, HEX)}.json.gz"},
    f"SONAR_PROJECT_KEY=acme_{noise(20)}",
    {"SecretId": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-a1B2c3"},
    f'kms_key = "arn:aws:kms:us-east-1:123456789012:key/{UUID}"',
    {"device_token": noise(64, HEX), "platform": "ios"},
    {"lockToken": UUID, "api_key_id": "key_" + noise(14)},
    # Paths, names and references
    "POSTGRES_PASSWORD_FILE=/run/secrets/pg_password",
    {"cmd": "ls -la", "pwd": "C:\\Users\\ann\\src\\shop2"},
    "docker login ghcr.io -u ann --password-stdin < ~/.ghcr",
    "volumes:\n  - name: tls\n    secret:\n      secretName: api-tls-2026\nexistingSecret: pg-auth-v2",
    "ansible-playbook site.yml --vault-password-file ~/.vault_pass2",
    "DB_PASSWORD=op://Production/postgres/password",
    "mkdir -p build/out2 && ssh -p2222 deploy@host && mysql -u root -p shop_2026",
    # Selectors and form code
    {"selectors": {"username": "input[name='user']", "password": "input[type='password']"}},
    "const fields = { email: '.js-email', password: '//*[@id=\"pw1\"]' };",
    '<input type="password" name="password" id="pw2" autocomplete="new-password" value={form.password}>',
    "const [password, setPassword] = useState('');\nconst body = { password: form.password1.value };",
    "password = forms.CharField(widget=forms.PasswordInput, min_length=8)",
    "$rules = ['password' => 'required|min:8|confirmed'];",
    "password: z.string().min(12).max(72),",
    f'<input type="hidden" name="csrf_token" value="{noise(40)}">',
    "ALTER TABLE users ADD COLUMN password VARCHAR(255); UPDATE users SET password = $1 WHERE id = $2;",
    # Labels
    {"login": {"password": "Mot de passe", "forgot_password": "Mot de passe oublié ?"}},
    {"password": "パスワード", "confirmPassword": "パスワード（確認）"},
    "es:\n  password: Contraseña\n  new_password: Nueva contraseña\n",
    "login.password=Wachtwoord\nlogin.reset_password=Wachtwoord herstellen",
    {"password": "Salasana", "api_key": "API-avain"},
    {"errors": {"password": "Mindestens 8 Zeichen"}},
    # Tests, logs and prose
    {"PASS_TO_PASS": '["tests/test_auth.py::test_login_2fa", "tests/test_auth.py::test_logout"]'},
    "tests/test_users.py::test_reset_password[argon2-v19] PASSED\n--- PASS: TestRefreshToken/expired_1h (0.02s)",
    "My password is expired, and the reset token is invalid since 2026-03-01.",
    "The password is hashed with argon2id and the API key is stored in Vault.",
    "**Password:** at least 12 characters, with one digit",
    "usage: deploy [--token TOKEN] [--password PASSWORD]\n  --token TOKEN   the token to sign in with",
    "PASSWORD_MIN_LENGTH=12\nPASSWORD_HASHER=pbkdf2_sha256\nTOKEN_URL=https://id.example.org/oauth2/token",
    "Cookie: theme=dark; _ga=GA1.2.1830471123.1772445600; locale=en-GB",
    'FATAL: password authentication failed for user "app_rw2" (using password: YES)',
    {"boarding_pass": "LH441-23A-0072", "secret_santa": "Team-Blue-2026"},
]

_TYPED = [
    # In a sentence
    ("hey, the wifi password is <> if you need it", "Blue" + "Heron!42"),
    ("log in as admin with password <> and check the dashboard", "Wint3r" + "2026#"),
    ("I changed my password to <>, can you update the config?", "k9$Lm" + "Qz71x"),
    ("The password for the staging db is `<>`.", "otter-" + "marble-91"),
    ("user: ann / pw: <>", "Sunfl0" + "wer77"),
    ("here's my api key: <>", noise(32, HEX)),
    ("Our Datadog API key is <>, please don't share it", noise(32, HEX)),
    ("Mein Passwort ist <>", "Fahr" + "rad!2024"),
    ("contraseña: <>", "Mari" + "posa_88"),
    ("数据库密码是 <>", "Zh@ng" + "wei2025"),
    ("- **Username**: ops\n- **Password**: `<>`", "gT7!" + "vv2Pq"),
    ("| Host | db1 |\n| Password | <> |", "Cobalt" + "-Fox-309"),
    # On a command line
    ("mysqldump -h db -u backup -p'<>' shop > shop.sql", "d0lph" + "in$blue"),
    ("sshpass -p <> ssh pi@10.0.0.7", "rasp" + "B3rry!"),
    ("redis-cli -h cache -a <> ping", noise(20)),
    ("docker login -u ci -p <> registry.example.org", noise(24)),
    ('az login --service-principal -u app --password "<>" --tenant acme', "Qx8~" + noise(30)),
    ("kubeadm join 10.0.0.1:6443 --token <>", noise(6, HEX) + "." + noise(16, HEX)),
    ("vercel deploy --prod --token=<>", noise(24)),
    ("kubectl create secret generic pg --from-literal=password=<>", "Gl4c" + "ier-pond"),
    ("openssl pkcs12 -export -out a.p12 -passout pass:<>", "Cert" + "Pa55!"),
    ("keytool -list -keystore app.jks -storepass <>", "jks" + "St0re99"),
    ("echo 'deploy:<>' | sudo chpasswd", "N3w" + "Moon!pass"),
    ("aws configure set aws_secret_access_key <>", noise(40, B64)),
    ('$env:SQL_PASSWORD = "<>"', "Maple" + "#2291"),
    ('ConvertTo-SecureString "<>" -AsPlainText -Force', "P@ss" + "Fjord81"),
    ("java -Dspring.datasource.password=<> -jar app.jar", "spr1ng" + "Rain"),
    # In SQL
    ("CREATE USER 'shop'@'%' IDENTIFIED BY '<>';", "Sh0p" + "keeper!"),
    ("alter role app with login encrypted password '<>';", "tangerine" + "sky"),
    ("CREATE LOGIN etl WITH PASSWORD = N'<>';", "Etl#" + "20260301"),
    # In a file of settings
    ("REDIS_PASSWORD_STAGING=<>", noise(18)),
    ("STRIPE_SECRET_2=<>", noise(32)),
    ("FROM mysql:8\nENV MYSQL_ROOT_PASSWORD <>\nEXPOSE 3306", "r00t" + "Cellar"),
    ("<server><id>nexus</id><username>ci</username><password><></password></server>", "Nex" + "us!4410"),
    ('<add key="SmtpPassword" value="<>" />', "m41l" + "Drop#"),
    ("machine api.heroku.com\n  login ann@example.org\n  password <>\n", UUID[::-1]),
    ("users:\n- name: admin\n  user:\n    client-key-data: <>\n", "LS0tLS1CRUdJTi" + noise(200, B64)),
    ('{"auths": {"ghcr.io": {"auth": "<>"}}}', base64.b64encode(b"ann:" + noise(20).encode()).decode()),
    ("requirepass <>\nmaxmemory 2gb", noise(26)),
    ('network={\n  ssid="home"\n  psk="<>"\n}', "garden" + "gnome1984"),
    ("[Interface]\nPrivateKey = <>\nAddress = 10.8.0.2/32", noise(43, B64) + "="),
    ("db.internal:5432:shop:app:<>", "pg" + "Pa55w0rd"),
    ("define('DB_PASSWORD', '<>');", "wp!" + "Lantern7"),
    ("jdbc:sqlserver://db:1433;user=sa;password=<>;encrypt=true", "Str0ng" + "!Anchor"),
    ("DEPLOYER_PRIVATE_KEY=<>", "0x" + noise(64, HEX)),
    # In code
    ("server.login('ann@example.org', '<>')", "qwpz" + "hdkemrtyvbna"),
    ("requests.get(url, auth=('ann', '<>'))", "Falc0n" + "-9er"),
    ('os.environ["COHERE_API_KEY"] = "<>"', noise(40)),
    ('String dbPwd = "<>";', "Or4cle" + "Tiger"),
    ("await page.fill('#password', '<>');", "Real" + "Pass!908"),
    # On the wire
    ("Cookie: theme=dark; sessionid=<>; lang=en", noise(32, HEX)),
    ("Set-Cookie: connect.sid=<>; Path=/; HttpOnly", "s%3A" + noise(32) + "." + noise(43)),
    ("curl -H 'PRIVATE-TOKEN: <>' https://git.example.org/api/v4/projects", noise(20)),
    ("grant_type=client_credentials&client_id=shop&client_secret=<>", noise(40)),
    ("https://hooks.slack.com/services/T0" + noise(8, UPPER) + "/B0" + noise(8, UPPER) + "/<>", noise(24)),
    ("the bot is at https://api.telegram.org/bot<>/getMe", "7" + noise(9, "0123456789") + ":A" + "A" + noise(33)),
    ("use <> for the shop", "shp" + "at_" + noise(32, HEX)),
    # In a tool's input
    ({"host": "db1", "user": "etl", "passwd": "<>"}, "Quartz" + "&Pine5"),
    ({"headers": {"Ocp-Apim-Subscription-Key": "<>"}}, noise(32, HEX)),
    ({"env": [{"name": "SMTP_PASSWORD", "value": "<>"}]}, "p0st" + "Horn-12"),
]


def _filled(entry, secret):
    if isinstance(entry, dict):
        return {key: _filled(value, secret) for key, value in entry.items()}
    return [_filled(item, secret) for item in entry] if isinstance(entry, list) else entry.replace("<>", secret)


SECRETS = [(_filled(entry, secret), secret) for entry, secret in _TYPED]
"""Each a text or a JSON value, and the part of it that must go."""
