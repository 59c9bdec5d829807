-- The repair job of `memtwin sync show member-repair-locking`, for the table in member.sql.
-- Run it outside a transaction: CALL repair_members();
--
-- FOR SHARE waits for a writer's commit or rollback, and keeps the next writer out until the cache
-- has been written. Without it the job can overwrite a newer value, even with CAS.
--
-- It leaves the keys of rows that do not exist. There is no row to lock for those, so a delete could
-- remove a member whose insert is about to commit.

CREATE PROCEDURE repair_members() LANGUAGE plpgsql AS $$
DECLARE
    next_id bigint := (SELECT min(id) FROM members);
    member  members;
BEGIN
    WHILE next_id IS NOT NULL LOOP
        SELECT * INTO member FROM members WHERE id = next_id FOR SHARE;
        IF member.active THEN
            IF NOT memcache_set(member.id::text, member_value(member)) THEN
                RAISE EXCEPTION 'the cache did not take member %', member.id;
            END IF;
        ELSIF FOUND THEN
            PERFORM memcache_delete(member.id::text);
        END IF;
        COMMIT;
        next_id := (SELECT min(id) FROM members WHERE id > next_id);
    END LOOP;
END $$;
