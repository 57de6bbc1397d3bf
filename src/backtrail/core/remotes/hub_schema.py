"""A PostgreSQL hub's tables. Row-level security, not the client, decides what a role reads and writes."""

VERSION = 1

_OWN = "owner = current_user"
_IS_SHARED = """EXISTS (SELECT FROM backtrail.sessions AS s
        WHERE (s.owner, s.source, s.id) = ({0}.owner, {0}.source, {0}.id) AND s.shared)"""
_KEY = "owner text NOT NULL DEFAULT current_user, source text NOT NULL, id text NOT NULL"
_OF_SESSION = "FOREIGN KEY (owner, source, id) REFERENCES backtrail.sessions ON DELETE CASCADE"
_TABLES = ("sessions", "marks", "parts", "words", "heartbeats")

_SECURED = "\n".join(
    f"""ALTER TABLE backtrail.{table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON backtrail.{table} USING ({_OWN}) WITH CHECK ({_OWN});
GRANT SELECT, INSERT, UPDATE, DELETE ON backtrail.{table} TO PUBLIC;"""
    for table in _TABLES
)

SQL = f"""CREATE SCHEMA backtrail;
GRANT USAGE ON SCHEMA backtrail TO PUBLIC;
CREATE TABLE backtrail.format (version integer NOT NULL);
INSERT INTO backtrail.format VALUES ({VERSION});
GRANT SELECT ON backtrail.format TO PUBLIC;

-- A forgotten session keeps its row, without content.
CREATE TABLE backtrail.sessions (
    {_KEY},
    bucket smallint NOT NULL,
    version bigint NOT NULL,
    content bytea,
    origin text,
    parent_id text,
    agent_time double precision,
    project text,
    git_address text,
    shared boolean NOT NULL DEFAULT false,
    PRIMARY KEY (owner, source, id)
);
CREATE INDEX ON backtrail.sessions (agent_time) WHERE shared;
CREATE INDEX ON backtrail.sessions (id text_pattern_ops) WHERE shared;
CREATE INDEX ON backtrail.sessions (parent_id) WHERE parent_id IS NOT NULL;

-- Pins, names and the like are never shared.
CREATE TABLE backtrail.marks (
    {_KEY},
    marks bytea NOT NULL,
    PRIMARY KEY (owner, source, id),
    {_OF_SESSION}
);

CREATE TABLE backtrail.parts (
    {_KEY},
    name bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (owner, source, id, name),
    {_OF_SESSION}
);

-- Only shared parts have words. All may read them, since a condition on each row would rule out the index.
CREATE TABLE backtrail.words (
    {_KEY},
    name bigint NOT NULL,
    words tsvector NOT NULL,
    PRIMARY KEY (owner, source, id, name),
    FOREIGN KEY (owner, source, id, name) REFERENCES backtrail.parts ON DELETE CASCADE
);
CREATE INDEX ON backtrail.words USING gin (words);

CREATE TABLE backtrail.heartbeats (
    owner text NOT NULL DEFAULT current_user,
    machine text NOT NULL,
    name text NOT NULL,
    beat_at timestamptz NOT NULL,
    status bytea NOT NULL,
    PRIMARY KEY (owner, machine)
);

{_SECURED}
CREATE POLICY team ON backtrail.sessions FOR SELECT USING (shared);
CREATE POLICY team ON backtrail.parts FOR SELECT USING ({_IS_SHARED.format("parts")});
CREATE POLICY team ON backtrail.words FOR SELECT USING (true);
CREATE POLICY only_shared ON backtrail.words AS RESTRICTIVE FOR INSERT
    WITH CHECK ({_IS_SHARED.format("words")});

CREATE FUNCTION backtrail.unshare() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM backtrail.words WHERE (owner, source, id) = (OLD.owner, OLD.source, OLD.id);
    RETURN NULL;
END $$;
CREATE TRIGGER unshare AFTER UPDATE OF shared ON backtrail.sessions
    FOR EACH ROW WHEN (OLD.shared AND NOT NEW.shared) EXECUTE FUNCTION backtrail.unshare();
"""
