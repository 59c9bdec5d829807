/* The `lease` design for SPIN: one row, READERS leased fills, WRITERS that delete after commit, and
   at most one eviction. Each step is one d_step, and dead variables are cleared. */

#define PLACEHOLDER 255

byte row = 1;  /* the committed version */
byte cached;   /* 0 is a miss */
byte holder;   /* the reader whose token still matches, counted from 1 */
bit locked;
byte finished;

active [READERS] proctype reader() {
    byte held;
    if
    :: d_step { cached != 0; finished++ }
    :: d_step { cached == 0; cached = PLACEHOLDER; holder = _pid + 1 };
       held = row;
       d_step {
           if
           :: holder == _pid + 1 -> cached = held; holder = 0
           :: else
           fi;
           held = 0;
           finished++
       }
    fi;
end: false
}

active [WRITERS] proctype writer() {
    skip;                                   /* begin */
    d_step { !locked; locked = 1 };         /* update */
    d_step { row = _pid + 2; locked = 0 };  /* commit */
    d_step { cached = 0; holder = 0; finished++ };
end: false
}

active proctype evict() {
end0: d_step { cached != 0; cached = 0; holder = 0 };
end1: false
}

active proctype judge() {
end: do
    :: d_step {
           finished == READERS + WRITERS;
           assert(cached == 0 || cached == PLACEHOLDER || cached == row)
       }
    od
}
