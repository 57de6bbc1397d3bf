"""What counts as a secret, in the order the rules run. Each rule has its examples beside it."""

from backtrail.base.scrub import assignments, commands, nearby, providers, random_runs, requests

# These go by a secret's own format, or by the label just before it.
LABELLED = (*providers.RULES, *requests.RULES, *commands.RULES, *assignments.RULES, nearby.PASSWORD_RULE)
# These go by how random a value looks, so they are kept from paths and ids. Their triggers count
# characters, which would multiply the states of the pass that the others share.
GUESSES = (*random_runs.RULES, *nearby.RULES)
RULES = (*LABELLED, *GUESSES)
