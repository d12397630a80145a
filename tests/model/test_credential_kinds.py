import pytest

from gitstate.model.redaction import MASK, Redactor, is_credential_file


def block(kind):
    return f"-----BEGIN {kind}-----\nMADEUP\n-----END {kind}-----\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("ec.key", block("EC PARAMETERS") + block("EC PRIVATE KEY"), True),
        ("server.pem", block("CERTIFICATE") + block("PRIVATE KEY"), True),
        ("chain.pem", block("CERTIFICATE") * 2, False),
        ("test_keys.py", f'KEY = """\n{block("PRIVATE KEY")}"""', False),
        ("prod.env", "", True),
        (".env-local", "", True),
        ("example.env", "", False),
        (".env-sample", "", False),
        (".envrc", "use flake", False),
        (".envrc", "export API_TOKEN=$(pass show api)", False),
        (".envrc", "export API_TOKEN=made-up", True),
        (".dev.vars", "", True),
        (".dev.vars.example", "TOKEN=made-up", False),
        ("terraform.tfvars", 'region = "eu-west-1"', False),
        ("terraform.tfvars", 'db_password = "made-up"', True),
        ("secrets.yaml", "stripe: m4d3up0f3a9c1b7e55", True),
        ("secrets.yaml", "password: ENC[AES256_GCM,data:m4d3up0f3a9c1b7e55]", False),
        ("templates/secrets.yaml", "password: {{ .Values.password }}", False),
        ("secrets.py", 'password = "made-up"', False),
    ],
)
def test_which_files_hold_credentials(name, text, expected):
    assert is_credential_file(name, text.encode()) == expected


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/MadeUp0/AbCdEf123456", True),
        ("PGPASSWORD", "made-up-value", True),
        ("MYSQL_PWD", "made-up-value", True),
        ("SSH_KEY", "/home/someone/.ssh/key", False),
        ("PWD", "/Work-Tree/project", False),
    ],
)
def test_which_variables_hold_credentials(name, value, is_masked):
    assert (Redactor({name: value})(value) == MASK) == is_masked
