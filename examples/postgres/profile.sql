-- The design that `memtwin sync show profile-trigger` describes, faults and all: a profile that
-- nobody changes for two days expires, and memcache_replace never brings it back.
--
-- In postgresql.conf: pgmemcache.default_servers = 'HOST:PORT'

CREATE EXTENSION IF NOT EXISTS pgmemcache;

CREATE TABLE profiles (
    id     bigint PRIMARY KEY,
    active boolean NOT NULL,
    name   text,
    num    integer CHECK (num >= 0),
    note   text
);

CREATE FUNCTION push_profile() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- One NULL field makes this NULL, and pgmemcache then skips the call.
    cached text := NEW.name || ',' || NEW.num || ',' || NEW.note;
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM memcache_add(NEW.id::text, cached, interval '2 days');
    ELSIF NEW.active THEN
        PERFORM memcache_replace(NEW.id::text, cached, interval '2 days');
    ELSE
        PERFORM memcache_delete(NEW.id::text);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER push AFTER INSERT OR UPDATE ON profiles
    FOR EACH ROW EXECUTE FUNCTION push_profile();
