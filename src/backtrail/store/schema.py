"""The kept tables. A released migration never changes: add the next one instead.

Declare each new table and text column in `tables.py` too.
"""

APPLICATION_ID = int.from_bytes(b"bktr")

_VERSION_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- `revision` grows with every write, so derived data can tell what it has not seen.
CREATE TABLE sessions (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    host TEXT,
    kind TEXT NOT NULL DEFAULT 'main',
    archived INTEGER NOT NULL DEFAULT 0,
    parent_id TEXT,
    forked_from TEXT,
    source_path TEXT,
    present INTEGER NOT NULL DEFAULT 1,
    cwd TEXT,
    repository TEXT,
    worktree TEXT,
    branch TEXT,
    agent_title TEXT,
    user_title TEXT,
    opening TEXT,
    created_at REAL,
    updated_at REAL,
    message_count INTEGER NOT NULL DEFAULT 0,
    has_messages INTEGER NOT NULL DEFAULT 0,
    ending TEXT NOT NULL DEFAULT 'finished',
    ending_detail TEXT,
    pending_key INTEGER,
    metadata TEXT NOT NULL DEFAULT '{}',
    todos TEXT NOT NULL DEFAULT '[]',
    plan TEXT,
    plan_position INTEGER NOT NULL DEFAULT 0,
    UNIQUE (id, source)
);
CREATE INDEX sessions_by_time ON sessions (updated_at);
CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;

-- `number` is a turn's name and never changes; `position` is its place in the conversation now.
-- `key` is the same for a turn and its copy in a fork.
CREATE TABLE turns (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    role TEXT NOT NULL,
    at REAL,
    inherited INTEGER NOT NULL DEFAULT 0,
    superseded INTEGER NOT NULL DEFAULT 0,
    tool TEXT,
    kind TEXT,
    status TEXT,
    output_block INTEGER,
    paths TEXT,
    text TEXT NOT NULL,
    UNIQUE (session, number),
    UNIQUE (key, session)
);

-- `data` is zstd over a MessagePack map from turn key to output.
CREATE TABLE output_blocks (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE INDEX output_blocks_by_session ON output_blocks (session);

-- How far each session's source was read. Dropping a row only costs a second read.
CREATE TABLE checkpoints (
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    path TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    version TEXT NOT NULL,
    modified REAL NOT NULL,
    watched TEXT,
    skipped TEXT,
    state BLOB,
    UNIQUE (source, id)
);

CREATE TABLE pins (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    note TEXT,
    pinned_at REAL NOT NULL
);

-- `generated_at_count` is the session's message count when `generated` was written.
CREATE TABLE names (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    chosen TEXT,
    generated TEXT,
    generated_at_count INTEGER
);

-- Sessions and projects kept off the recap until `until`, or until activity later than `as_of`.
CREATE TABLE set_aside (
    scope TEXT NOT NULL CHECK (scope IN ('session', 'project')),
    target TEXT NOT NULL,
    as_of REAL NOT NULL,
    until REAL,
    PRIMARY KEY (scope, target)
) WITHOUT ROWID;

-- A forgotten session is never read again. A pruned one returns when its source has activity after `as_of`.
-- `family` is the id of the session that it went with, which for a subagent is not its own.
CREATE TABLE tombstones (
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    reason TEXT NOT NULL CHECK (reason IN ('forgotten', 'pruned')),
    as_of REAL,
    project TEXT,
    family TEXT,
    PRIMARY KEY (source, id)
) WITHOUT ROWID;

-- A scrubbed mirror of the note files, which are the truth. A changed note gets a new row.
CREATE TABLE notes (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    fingerprint TEXT NOT NULL,
    title TEXT NOT NULL,
    tags TEXT NOT NULL DEFAULT '[]',
    project_path TEXT,
    created_at REAL NOT NULL,
    text TEXT NOT NULL
);
"""

_VERSION_2 = """
ALTER TABLE turns ADD COLUMN refused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN continued_from TEXT;
-- What the work was, made from the whole session without a model.
ALTER TABLE sessions ADD COLUMN subject TEXT;
-- False until a read that keeps edits, commits and tokens. It stays so if the transcript had gone by then.
ALTER TABLE sessions ADD COLUMN has_work INTEGER NOT NULL DEFAULT 0;
-- The id of the machine that read the agent's files, if it is not this one. A session that came from there
-- has a local checkout of its repository in `repository`, if there is one, and that machine's own here.
ALTER TABLE sessions ADD COLUMN origin_machine TEXT;
ALTER TABLE sessions ADD COLUMN origin_repository TEXT;
ALTER TABLE sessions ADD COLUMN is_cloned_here INTEGER NOT NULL DEFAULT 0;
-- The repository's git remote, such as github.com/owner/name, by which machines know a project.
ALTER TABLE sessions ADD COLUMN git_address TEXT;
-- The teammate who shared it. Such a session is only ever in a store in memory.
ALTER TABLE sessions ADD COLUMN shared_by TEXT;
CREATE INDEX sessions_by_continued ON sessions (continued_from) WHERE continued_from IS NOT NULL;

-- A snooze keeps the done mark that it covers in `done_as_of`, so that lifting it leaves that mark.
ALTER TABLE set_aside ADD COLUMN done_as_of REAL;
ALTER TABLE set_aside ADD COLUMN marked_at REAL;

ALTER TABLE notes ADD COLUMN summary TEXT;

-- In these four, the session's turn with `turn_key` says whether the row is inherited or superseded.
-- `hunks` is zstd over a unified diff without its file header, or null if the diff was not kept.
CREATE TABLE edits (
    pk INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    turn_key INTEGER NOT NULL,
    path TEXT NOT NULL,
    moved_from TEXT,
    change TEXT NOT NULL,
    added INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    hunks BLOB,
    UNIQUE (session, key)
);

CREATE TABLE commits (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    turn_key INTEGER NOT NULL,
    hash TEXT NOT NULL,
    subject TEXT NOT NULL,
    branch TEXT,
    UNIQUE (session, key)
);

CREATE TABLE pull_requests (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    turn_key INTEGER NOT NULL,
    url TEXT NOT NULL,
    UNIQUE (session, key)
);

-- One row for each request to a model. `key` is the same for a request and its copy in a fork.
CREATE TABLE requests (
    pk INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    turn_key INTEGER,
    at REAL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    long_cache_write INTEGER NOT NULL,
    UNIQUE (session, key)
);

-- The latest word on each usage window.
CREATE TABLE limits (
    source TEXT NOT NULL,
    window_minutes INTEGER NOT NULL,
    used_percent REAL NOT NULL,
    resets_at REAL,
    seen_at REAL NOT NULL,
    PRIMARY KEY (source, window_minutes)
) WITHOUT ROWID;

-- `stamp` orders a session's states between machines. It was given to this store's `revision` of the session.
-- `declined` is the version of a session that another machine offered and this one does not keep.
CREATE TABLE synced (
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    revision INTEGER,
    declined INTEGER,
    PRIMARY KEY (source, id)
) WITHOUT ROWID;

-- When each mark was last set or lifted, in microseconds. `target` is as in `set_aside`.
CREATE TABLE mark_times (
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (kind, target)
) WITHOUT ROWID;
INSERT INTO mark_times
    SELECT 'pin', source || ':' || id, 1 + (random() & 1023) FROM pins JOIN sessions ON pk = session
    UNION SELECT 'name', source || ':' || id, 1 + (random() & 1023) FROM names JOIN sessions ON pk = session
        WHERE chosen IS NOT NULL
    UNION SELECT scope, target, 1 + (random() & 1023) FROM set_aside
    UNION SELECT 'forget', source || ':' || id, 1 + (random() & 1023) FROM tombstones
        WHERE reason = 'forgotten';
"""


def _timing(table: str, changes: tuple[str, ...], marks: str) -> str:
    """Triggers that time each change to a table of marks. `marks` selects (kind, target) for the row `ROW`.

    A change is later than the one that it replaces, whatever this machine's clock says. The random part
    keeps two machines from a tie.
    """
    now = "CAST((julianday() - 2440587.5) * 86400e6 AS INTEGER)"
    return "".join(
        f"""CREATE TRIGGER {table}_timed_{change.split()[0]} AFTER {change} ON {table} BEGIN
                INSERT INTO mark_times
                SELECT *, {now} FROM ({marks.replace("ROW", "old" if change == "delete" else "new")})
                WHERE true ON CONFLICT DO UPDATE SET at = max(excluded.at, at + 1) + (random() & 255);
            END;"""
        for change in changes
    )


_ANY = ("insert", "update", "delete")
# A mark that goes because its session does was not lifted by anyone, so these ask for the session.
_OF_SESSION = "source || ':' || id FROM sessions WHERE pk = ROW.session"
_VERSION_2 += (
    _timing("pins", _ANY, f"SELECT 'pin', {_OF_SESSION}")
    + _timing("names", ("insert",), f"SELECT 'name', {_OF_SESSION} AND ROW.chosen IS NOT NULL")
    + _timing("names", ("update OF chosen",), f"SELECT 'name', {_OF_SESSION}")
    + _timing(
        "set_aside",
        _ANY,
        """SELECT ROW.scope, ROW.target WHERE ROW.scope = 'project'
           OR ROW.target IN (SELECT source || ':' || id FROM sessions)""",
    )
    + _timing(
        "tombstones", _ANY, "SELECT 'forget', ROW.source || ':' || ROW.id WHERE ROW.reason = 'forgotten'"
    )
)

MIGRATIONS = (_VERSION_1, _VERSION_2)
