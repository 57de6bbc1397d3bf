def test_it_prints_a_diff_the_log_usage_and_the_queue_of_the_made_up_history(
    history, cli, tmp_path, monkeypatch
):
    history.claude("My private work")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(history.home / ".claude"))

    printed = cli.run("demo", "--no-open").stdout

    _, diff, log, usage, recap = printed.split("$ backtrail")
    assert "+    return exact.quantize(CENT, ROUND_HALF_EVEN)" in diff
    assert "Committed     Plot p50 and p95 latency" in log
    assert "rates-api" in usage
    assert "No price" not in usage
    assert "needs approval" in recap
    assert "My private work" not in printed
