"""The columns of the flat rows in which likelihoods and tracks travel. Matrices go row by row."""

AXES = 4  # east, north, up, clock
STATES = 6  # and the velocity to the east and north
UP, CLOCK, VELOCITY = 2, 3, 4

# A likelihood is a Gaussian with the mean CENTRE and the INFORMATION. Its student adds the chance
# that it has recognised the place, TRUST, and the information if it has, CORE. EPISTEMIC is the
# horizontal sigma of the part that more survey would remove.
TRUST, EPISTEMIC, CENTRE = 0, 1, 2
INFORMATION = CENTRE + AXES
CORE = INFORMATION + AXES**2
LIKELIHOOD_SIZE = CORE + AXES**2

# A track. Its first three parts are also a mode or a hypothesis, with a log weight for WEIGHT.
WEIGHT, MEAN = 0, 1
COVARIANCE = MEAN + STATES
BELIEF_SIZE = COVARIANCE + STATES**2
(
    TIME,
    HEARD,  # the last time that any station spoke
    STANDING,  # the chance that the vehicle stands
    STOOD,  # for how many rounds it has, which all share the error of one template
    DOUBT,  # the chance of the hypotheses that the Gaussian leaves out
    RIVAL_EE,  # their second moment about its mean
    RIVAL_EN,
    RIVAL_NN,
    UNKNOWN,  # the stations' median epistemic sigma, or a fading memory of a larger one
    SITES,  # that spoke in this round
    SITES_USED,  # that the best hypothesis rests on
    SUPPORT,  # the trust of the likelihoods that it rests on, added up
    MISFIT,  # how far they are from agreeing, in squared sigmas
    TRACK_SIZE,
) = range(BELIEF_SIZE, BELIEF_SIZE + 14)

# A factor exp(LOG_SCALE - x' MATRIX x / 2 + VECTOR . x) over the axes, from a round's origin.
LOG_SCALE, VECTOR = 0, 1
MATRIX = VECTOR + AXES
FACTOR_SIZE = MATRIX + AXES**2

# A tracker's options, as its kernels get them.
RULE, MOTION, ACCELERATION, WALK, MAX_COAST, CLOCK_SIGMA, NOW = range(7)
RULES = ("robust", "product", "intersection")
MOTIONS = ("switching", "constant_velocity", "random_walk")
ROBUST, PRODUCT, INTERSECTION = range(3)
SWITCHING, CONSTANT_VELOCITY, RANDOM_WALK = range(3)
