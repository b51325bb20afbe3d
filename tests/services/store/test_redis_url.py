import pytest

from zonemesh.errors import InputError
from zonemesh.services.store.redis_url import parse_redis_url


@pytest.mark.parametrize("password", ["a#b", "a/b+c==", "12/ab", "a?b", "p@ss/w:rd", "[x]", "é #"])
@pytest.mark.parametrize("user", ["", "game"])
def test_a_password_may_be_pasted_as_it_is(user, password):
    options = parse_redis_url(f"redis://{user}:{password}@cache:6380/2").options
    assert options.pop("username", "") == user
    assert options == {"password": password, "host": "cache", "port": 6380, "db": 2}


@pytest.mark.parametrize(
    "url",
    ["redis://:a%40b@cache:1", "redis://cache:1?password=a@b", "redis://cache:1/0?password=a@b"],
)
def test_urls_that_follow_the_standard_keep_their_meaning(url):
    options = parse_redis_url(url).options
    assert (options["password"], options["host"]) == ("a@b", "cache")


def test_a_sentinel_url_names_sentinels_a_service_and_a_database():
    url = parse_redis_url("rediss+sentinel://:a/b@one,[::1]:7/main/3?sentinel_password=c")
    assert (url.sentinels, url.service) == ((("one", 26379), ("::1", 7)), "main")
    assert url.options == {"password": "a/b", "db": 3, "ssl": True, "sentinel_password": "c"}


@pytest.mark.parametrize(
    "url", ["cache:1", "redis://:hidden@cache:x", "redis+sentinel://:hidden@a"]
)
def test_a_wrong_url_gets_the_right_forms_and_is_not_repeated(url):
    with pytest.raises(InputError, match="redis://host:port") as refusal:
        parse_redis_url(url)
    assert "hidden" not in str(refusal.value)
