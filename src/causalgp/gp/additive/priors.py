"""The priors of the additive GP. Inputs and output are in standard units, so a variance of 1 is the whole."""

from causalgp.gp.additive.variances import Part

# Wide enough for pure noise and for a simulator without any.
NOISE = Part(0.3, 4.0, least=1e-5)
# The output is centred, but at inputs of 0 it may lie a standard deviation off.
CONSTANT = Part(1.0, 1.0)
# Large and never near 0, so that a confounder's slope isn't shrunk into the cause's.
LINE = Part(0.3, 1.5)
# Length scales in units of an input's spread. One system tends to be curved or straight throughout, so the
# curves of all inputs rise and fall together.
SCALES = (
    (2.0, Part(0.1, 2.0, kinship=3.2)),
    (0.8, Part(0.15, 1.0, kinship=3.2)),
    (0.3, Part(0.008, 1.0, kinship=3.2)),
)
# A step at each level of a dose ladder, which is small unless the data ask for more.
STEPS = Part(0.003, 3.0)
# Interactions are weaker and smoother than main effects (the hierarchy principle of experimental design).
INTERACTION = Part(0.05, 2.0)
INTERACTION_SCALE = 1.2
# An interaction of two inputs may have finer detail. Its length scales are shares of the rows, so it is
# finest where they are densest, however skewed an input is.
DETAIL_SCALES = (0.2, 0.07)
DETAIL = Part(0.005, 2.5)
# An effect differs between units by less than their outcomes do (as in Bayesian causal forests: Hahn,
# Murray and Carvalho, 2020). Many modifiers that are each too weak to see can show together.
MODIFIER = Part(0.003, 1.5, kinship=2.0, family="modifiers")
# Where few units of a kind were treated, a curve in their effect can't be told from one in their outcome.
# So it is expected as far as the other curves are, with which it rises and falls.
CURVED_MODIFIER = Part(0.05, 1.0, kinship=3.2)
# Under a cause of two levels, a bend often belongs to one of them alone: the treated respond, and the others
# don't. So each level has its own curves: a long one, which carries a bend beyond the data, and a shorter.
LEVEL_SCALES = ((3.0, Part(1.0, 2.5, kinship=3.2)), (INTERACTION_SCALE, Part(0.05, 2.0, kinship=3.2)))
# The weight of a cause's propensity, which is of no use if it is shrunk.
PROPENSITY = Part(1.0, 0.5)

# The log evidence that an optional part must add: odds of 20, "strong" for Kass and Raftery (1995).
EARNED = 3.0
MOST_INTERACTIONS = 6
# The variance of ripples beyond the data, as a share of the roughness within them. It is a convention.
UNSEEN = 0.6
USUAL_ROUGHNESS = 0.1
