"""What counts as a secret, in the order the rules run. Each rule has its examples beside it."""

from backtrail.base.scrub import assignments, commands, providers, random_runs, requests

RULES = (*providers.RULES, *requests.RULES, *commands.RULES, *assignments.RULES, *random_runs.RULES)
