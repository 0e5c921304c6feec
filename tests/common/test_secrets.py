import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.common.secrets import is_secret_name, redact
from evaluator.crashes.sample import Reproduction, Sample, redact_sample

# Made up, and put together here so that secret scanners pass over this file.
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
SECRETS = [
    ("key {} rejected", "sk-proj-" + RANDOM),
    ("key {} rejected", "sk-ant-api03-" + RANDOM),
    ("{}", "sk_live_" + RANDOM),
    ("id={}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("'{}'", "ghp_" + RANDOM),
    ("\\n{}", "xoxb-1234567890-" + RANDOM),
    ("\x1b[31m{}", "AIza" + RANDOM),
    ("jwt {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("Authorization: Bearer {}", "abcdefghijklmnop"),
    ("'Authorization': 'Basic {}'", "dXNlcjpwYXNz"),
    ("postgres://shop:{}@db:5432/orders", "hunter"),
    ("redis://:{}@cache", "p@ss#word"),
    ("amqp://shop:{}@mq", "a/b+c"),
    ("https://{}@github.com/a/b", RANDOM),
    ("https://a.example/v1?api_key={}&page=2", "abcdef"),
    ("https://a.example/v1?page=2&token={}", RANDOM.lower()),
    ("Server=db;Password={};Pooling=true", "letmein"),
    ("DB_PASSWORD={}", "letmein"),
    ("login failed: password={} user=ann", "hunter2"),
    ("login failed: password={} user=ann", "letmein"),
    ("AWS_SECRET_ACCESS_KEY={}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
    ('password = "{}"', "correct horse"),
    ('{{"apiKey": "{}"}}', RANDOM),
    ('{{\\"client_secret\\": \\"{}\\"}}', RANDOM),
    ("x-api-key: {}", RANDOM),
    ("psql --password {} -h db", "hunter2"),
    ("curl -u admin:{} https://a.example", "letmein"),
    ('{{"password": "{}"}}', "it's-a-secret"),
    ("password: str = '{}'", "letmein"),
    ("os.getenv('DB_PASSWORD', '{}')", "letmein"),
    ("<password>{}</password>", "letmein"),
    ("PAYMENTS_KEY={}", RANDOM),
    ("Authorization: {}", RANDOM),
    ("Authorization: ApiKey {}", RANDOM),
    ("Cookie: theme=dark; connect.sid={}", RANDOM),
    ("shop:{}@tcp(db:3306)/orders", "letmein"),
    ("https://api.telegram.org/bot123456:{}", RANDOM),
]
ORDINARY = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 at cart.js:14:3",
    "request 6f1c2b7e-1d2a-4c1e-9a55-0b9d2a8e7c11 sha256=" + "ab12" * 16,
    "placePin@pins.js:48:17 emit@https://a.example/node_modules/@kit/events/index.js:27:9",
    "java.base@17.0.15/java.lang.Object@1b6d3586 lodash@4.17.21 logo@2x.png this@Cart.total",
    "git@github.com:shop/cart.git ssh://deploy@host.example/app getty@tty1.service",
    "http://localhost:3000/@vite/client https://a.example:8443/users/@me",
    "connect(password=password, token=self.token, api_key=os.environ['API_KEY'])",
    "password = read_password()\ntoken: string;\nsecret = None\ntoken = tokens[0]",
    "SyntaxError: Unexpected token: 'punc' max_tokens=4096 PWD=/srv/app",
    'if password == "": raise KeyError("password") from None',
    'url = f"postgres://{user}:{password}@db"',
    'input("Password: ") + name',
    "task-0123456789abcdef0123 sk-learn-compatible-estimator Bearer authentication failed",
    "total@cart.min.js:1:22 root@web-1.local:~$ ls",
    "token: Uint8Array, password = utf8_decoded, const token = base64Token;",
    "Authorization: Bearer undefined",
    "{'password': 'This field is required.'}",
    "SORT_KEY = 'created_at' CACHE_KEY=9fceb02d0ae598e95dc970b7 authorization = request.headers",
]


@pytest.mark.parametrize(
    "name", ["passwd", "accessToken", "apiKey", "X-Api-Key", "key", "sig", "aws_access_key_id"]
)
def test_a_secret_name(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name", ["max_tokens", "maxTokens", "eos_token", "prompt_cache_key", "monkey", "bypass", ""]
)
def test_a_name_that_only_sounds_secret(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_is_masked_and_nothing_else(template, secret):
    assert redact(template.format(secret)) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    "template", ["to {}.", "<{}>", "'{}'", "a\\n{}", "mailto:{}", "/users/{}/orders"]
)
def test_an_address_is_masked(template):
    assert redact(template.format("ann.lee+shop@mail.example.co.uk")) == template.format("[EMAIL]")


@pytest.mark.parametrize("address", ["josé.garcía@correo.es", "ann@bücher.de", "Ann@Example.Com"])
def test_no_part_of_an_address_is_left(address):
    assert redact(f"发给{address}失败") == "发给[EMAIL]失败"


def test_a_variables_password_may_hold_punctuation():
    assert redact("DB_PASSWORD=p@ss(w0rd);x\nA=1") == "DB_PASSWORD=[REDACTED]\nA=1"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize("ending", ["\n-----END PRIVATE KEY-----", ""])
@pytest.mark.parametrize("newline", ["\n", "\\n"])
def test_a_private_key_is_masked_line_by_line(newline, ending):
    template = newline.join(["-----BEGIN PRIVATE KEY-----", "{0}", "{0}"]) + ending
    assert redact(template.format(RANDOM + "+/=")) == template.format("[REDACTED]")


PIECES = [template.format(secret) for template, secret in SECRETS] + ORDINARY + ["a@b.org"]


@given(st.lists(st.sampled_from(PIECES)), st.sampled_from([" ", "\n", ", "]))
def test_lines_keep_their_numbers_and_a_second_pass_changes_nothing(pieces, separator):
    text = separator.join(pieces)
    masked = redact(text)
    assert masked.count("\n") == text.count("\n")
    assert redact(masked) == masked


def test_every_stored_part_of_a_sample_is_masked():
    text = "by ann@example.com"
    files = {"a.py": text}
    sample = Sample(
        id="a",
        trace=text,
        sources=files,
        question=text,
        metadata={"reporters": [text], "db": {"password": "letmein"}},
        reproduction=Reproduction(command=("python",), files=files, fixed_files=files),
    )
    stored = redact_sample(sample).model_dump_json()
    assert stored.count("by [EMAIL]") == 6
    assert "letmein" not in stored


@pytest.mark.parametrize(
    "text",
    [
        'connect("db", "hunter2")',
        'conn = pymysql.connect("db.internal", "root", "hunter2", "shop")',
        'DriverManager.getConnection(url(), "sa", "hunter2");',
        "#0 /app/db.php(9): PDO->__construct('mysql:host=db;d...', 'root', 'hunter2', Array)",
        "requests.get(url, auth=('ann', 'hunter2'))",
        "smtp.login(\n    user,\n    'hunter2',\n)",
        'new PasswordAuthentication(user, "hunter2".toCharArray())',
        'source.setPassword("hunter2")',
        r'{"line": "HTTPBasicAuth(\"ann\", \"hunter2\")"}',
        "mysql -h db -u root -phunter2 shop",
        "sshpass -p 'hunter2' ssh box",
        "redis-cli -h cache -a hunter2 ping",
    ],
)
def test_a_positional_password_is_masked(text):
    assert redact(text) == redact(redact(text)) == text.replace("hunter2", "[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "c = a@b.transpose",
        "scores = queries@keys.mat + bias",
        "return x@self.weight",
        'socket.connect("db1.internal", 5432)',
        'signal.connect(button, "clicked")',
        'login(user, password, "remember")',
        'login(user, os.environ["PASSWORD"])',
        "mysql -u root -p shop",
    ],
)
def test_code_that_only_resembles_a_secret_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", ["a@b.co", "no user ann@shop.photography", "f('a@b.studio')"])
def test_an_address_with_a_rare_or_short_domain_is_still_masked(text):
    assert "[EMAIL]" in redact(text)
