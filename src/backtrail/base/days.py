"""Calendar days, in the local zone."""

from datetime import date, datetime, time, timedelta


def local_date(seconds: float) -> date:
    return date.fromtimestamp(seconds)  # noqa: DTZ012


def start_of_day(seconds: float, *, days_back: int = 0) -> float:
    return datetime.combine(local_date(seconds) - timedelta(days=days_back), time()).timestamp()
