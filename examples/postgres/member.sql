-- The design that `memtwin sync show member-trigger` describes, faults and all: a rollback does not
-- undo what the trigger sent. repair.sql limits how long that lasts.
--
-- In postgresql.conf: pgmemcache.default_servers = 'HOST:PORT'

CREATE EXTENSION IF NOT EXISTS pgmemcache;

CREATE TABLE members (
    id     bigint PRIMARY KEY,
    active boolean NOT NULL,
    name   text,
    num    integer CHECK (num >= 0),
    note   text
);

CREATE FUNCTION member_value(member members) RETURNS text LANGUAGE sql STABLE
    RETURN concat(member.num, ':', member.name, ':', member.note);

CREATE FUNCTION push_member() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' OR NEW.active THEN
        PERFORM memcache_set(NEW.id::text, member_value(NEW));
    ELSE
        PERFORM memcache_delete(OLD.id::text);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER push AFTER INSERT OR UPDATE ON members
    FOR EACH ROW EXECUTE FUNCTION push_member();

-- Fills a cache that has just started: SELECT upload_members();
-- It reads one snapshot, so it overwrites changes made while it runs, and its count includes
-- writes that failed.
CREATE FUNCTION upload_members() RETURNS bigint LANGUAGE sql
    RETURN (SELECT count(memcache_set(id::text, member_value(members))) FROM members WHERE active);
