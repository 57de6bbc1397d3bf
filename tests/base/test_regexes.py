import pkgutil
import re
from importlib import import_module

import backtrail
from backtrail.base.regexes import _Later, regex


def test_it_matches_as_the_compiled_pattern_does():
    words = regex(r"(o)kapi", re.IGNORECASE)
    assert (words.sub(r"\1", "Okapi okapi"), words.groups, words.match("x")) == ("O o", 1, None)


def test_every_pattern_that_waits_for_its_first_use_compiles():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(backtrail.__path__, "backtrail.")]
    waiting = [value for module in modules for value in vars(module).values() if isinstance(value, _Later)]

    assert len(waiting) > 100
    assert all(each.groups >= 0 for each in waiting)
