import pytest

from barcast.client import Client
from tests.support.gateway import Gateway
from tests.support.models import Toy, publish_network, untrained_samformer

KEY = "a-key"


@pytest.fixture(scope="session")
def repo(tmp_path_factory):
    repo = tmp_path_factory.mktemp("models")
    publish_network(repo, "samformer", untrained_samformer())
    publish_network(repo, "toy", Toy())
    return repo


@pytest.fixture(scope="session")
def gateway(repo):
    with Gateway("--repo", repo, env={"BARCAST_API_KEY": KEY}) as gateway:
        gateway.key = gateway.http.headers["x-api-key"] = KEY
        gateway.urls = {"http": gateway.url, "grpc": f"grpc://127.0.0.1:{gateway.grpc_port}"}
        yield gateway


@pytest.fixture(params=["http", "grpc"])
def url(request, gateway):
    return gateway.urls[request.param]


@pytest.fixture
def client(url):
    with Client(url, api_key=KEY, timeout=120) as client:
        yield client


@pytest.fixture
def grpc_client(gateway):
    with Client(gateway.urls["grpc"], api_key=KEY, timeout=120) as client:
        yield client
