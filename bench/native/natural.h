/* The scenes of groups/natural.lua in plain C. That file reads this one, and fills the arrays. */

enum {
    SEA_WIDTH = 240,
    SEA_HEIGHT = 150,
    LOOKOUT = 6,
    MOST_SHIPS = 20000
};
enum {
    CRUISE,
    PURSUE,
    FIRE,
    RETREAT
};

typedef struct ship_class {
    double speed, reach, damage, reload, plating;
} ship_class;

/* A ship is a place in the arrays. */
typedef struct sea {
    int count;
    double dt;
    uint64_t random;
    float x[MOST_SHIPS], y[MOST_SHIPS], vx[MOST_SHIPS], vy[MOST_SHIPS];
    float hull[MOST_SHIPS], full[MOST_SHIPS], reload[MOST_SHIPS];
    uint16_t class[MOST_SHIPS], flag[MOST_SHIPS], order[MOST_SHIPS];
    int foe[MOST_SHIPS]; /* or -1 */
    bool afloat[MOST_SHIPS];
    ship_class classes[3];
    bool reefs[SEA_WIDTH * SEA_HEIGHT];
    int charts[2][SEA_WIDTH * SEA_HEIGHT]; /* for each flag, the way to its port; -1 on a reef */
    int wrecks[2];
} sea;

/* Each is one tick of the system of its name. */
void sea_mend(sea *sea);
void sea_spot(sea *sea);
void sea_decide(sea *sea);
void sea_helm(sea *sea);
void sea_sail(sea *sea);
void sea_fire(sea *sea);
void sea_ram(sea *sea);
void sea_tally(sea *sea);

/* These take some steps of a model that they keep between calls, and return its figure. */
double boltzmann_steps(int side, int steps);
double ising_steps(int side, double temperature, int steps);
