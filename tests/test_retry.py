from kcojit.retry import RetryPolicy


def test_delays_grow_up_to_the_limit():
    policy = RetryPolicy(first_delay=2, max_delay=10)

    assert [policy.delay(attempt) for attempt in (1, 2, 3, 4, 100_000)] == [2, 4, 8, 10, 10]


def test_the_servers_wait_outweighs_the_limit_and_the_jitter():
    assert RetryPolicy(max_delay=10, jitter=0.5).delay(9, retry_after=90) == 90


def test_jitter_varies_a_delay_within_its_share():
    delays = {RetryPolicy(first_delay=10, jitter=0.2).delay(1) for _ in range(50)}

    assert 8 <= min(delays) < max(delays) <= 12


def test_the_last_attempt_is_not_retried():
    assert [RetryPolicy(max_attempts=2).allows_retry(attempt) for attempt in (1, 2)] == [True, False]
