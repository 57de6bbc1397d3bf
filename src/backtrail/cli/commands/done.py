from backtrail.cli.set_aside import set_aside_command

command = set_aside_command(
    "done",
    "Set a session or project aside until it has new activity.",
    None,
    "backtrail done 3f2a91c4",
    "backtrail done --project shop --undo",
)
