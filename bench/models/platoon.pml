/* The mended platoon of platoon.pns for Spin, with the same steps: each touches at most one shared variable. */
#ifndef GOAL
#define GOAL 70
#endif
#ifndef STEP
#define STEP 5
#endif
#define TOP 50
#define SAFE 10
#define IDEAL 12
#define LEAST(a, b) ((a) < (b) -> (a) : (b))

short at[4] = { GOAL, 50, 30, 5 };
byte speed[4] = { 40, 0, 0, 0 };
bool arrived[4] = { true, false, false, false };

inline compute() {
    wanted = (gap <= SAFE -> 0 : LEAST(speed[me] + (speed[me] <= speed[me - 1] -> STEP : -STEP), gap - SAFE));
    wanted = (wanted < 0 -> 0 : LEAST(wanted, TOP));
    assert(0 <= wanted && wanted <= TOP && (gap >= SAFE || wanted == 0) && at[me] + wanted <= GOAL);
    gap = 0
}

inline move() {
    at[me] = at[me] + wanted;
    assert(at[3] + SAFE <= at[2] && at[2] + SAFE <= at[1])
}

inline settle() { speed[me] = wanted; wanted = 0 }

/* What the leader tells never changes, so the first vehicle needs no steps to read it. */
proctype first(byte me) {
    short gap, wanted;
    do
    :: d_step { !arrived[me]; gap = GOAL - at[me]; compute(); move() }
       d_step { settle() }
       arrived[me] = GOAL - at[me] <= IDEAL
    :: arrived[me] -> break
    od
}

proctype follower(byte me) {
    short gap, wanted;
    bool near;
    do
    :: d_step { !arrived[me]; gap = at[me - 1] - at[me] }
       d_step { compute() }
       d_step { move() }
       d_step { settle() }
       near = arrived[me - 1] && at[me - 1] - at[me] <= IDEAL;
       d_step { arrived[me] = near; near = false }
    :: arrived[me] -> break
    od
}

init { atomic { run first(1); run follower(2); run follower(3) } }
