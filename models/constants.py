"""The constants that shape the default estimator's answer, and their reasons. docs/dr.md gives the method."""

from types import SimpleNamespace

# The covariates
TAMING_GAIN = 0.08  # in log-likelihood per row, for a transform to count as nearer to normal
REACH = 0.15  # of a column's range; a new row further outside it counts as lying there
MANY_LEVELS = 10  # from here a category's levels shrink enough to leave confounding
ABSORBED_LEVELS = 50  # from here a category costs less, and confounds less, as fixed effects

# The priors of the outcome model's coefficients
FREE_VARIANCE = 1e3  # as good as unpenalised, for an outcome of unit scale
TAIL = 2.5  # degrees of freedom of a block's variance around its group's: a few blocks may stand out
BENEFIT_OF_DOUBT = 0.02  # degrees of freedom credited to every group, so that weak effects are not ruled out
FIRST_SHARE = 0.07  # of the unexplained variance; only where a new group's tuning starts
SCEPTICISM = 2.2  # discounts the evidence for an interaction, which carries rows to doses they never had

# The search for terms
FIRST_ROWS = 12_000  # the search starts on this many
SEARCHED_ROWS = 50_000  # it goes on with all up to here, and beyond with √(50,000 n). The estimate uses all
WIDE, NARROW = 24, 5  # the leading covariates that get simple terms, and elaborate ones, unasked
DOSE_WEIGHT = 0.2  # how much driving the dose counts toward leading, beside driving the outcome
USEFUL_FREEDOM = 0.03  # a block of fewer degrees of freedom (per term, in a large sample) is dropped
FULL = 0.5  # a band of waves that takes this share of its terms' freedom is cut off too early
FALSE_LEADS = 0.05  # the expected number of bands that a screen proposes by chance
CONDITION_EVIDENCE = 14.0  # the z² that a rule needs for each threshold: that of the luckiest of 1,000
INDEX_EVIDENCE = 10.0  # twice the log Bayes factor that Kass and Raftery (1995) call very strong
MODIFIER_EVIDENCE = 15.0  # the fall in deviance that earns the leading interaction terms of its own
MOST_INDICES = 3
LEARNER_KNOTS = 16  # doses at which a user's learner predicts every row; straight lines join them
FINE_TERMS = 36  # the finer bands stop at this many times ∛n terms, so that p² / n still vanishes
REFINEMENTS, LATER_REFINEMENTS = 4, 2  # rounds of rules and finer bands, on the first rows and on the rest

# The priors for the curve's shape. Their weights need not sum to one; dr/priors.py splits them further
LEVEL_SD = 30.0  # as good as unpenalised
FLAT, LINE, POLYNOMIAL, SMOOTH, ROUGH = 1.0, 4.0, 0.6, 0.6, 0.15  # simple curves are the commonest
JUMP_CHANCE = 0.4  # none at all often differs in kind from a little
# The intervals' priors expect fine detail: a kink or step too weak to be found must still widen them.
CAUTIOUS_ROUGH, CAUTIOUS_LOCAL_ODDS = 3.0, 20.0

# The estimate and its intervals
SAFEGUARD_Z = 2.0  # an unshrunk term keeps half of its coefficient at the usual threshold of significance
NO_BIAS_CHANCE = 0.7  # of the outcome model's being right, before the weighted residuals are seen
BIAS_SIZES = (0.02, 0.043, 0.093, 0.2, 0.43, 0.93, 2.0)  # or else of its bias, in SDs of the outcome
LEAST_FREEDOM = 4  # Satterthwaite's estimate is itself too noisy below this
# In SDs of the noise: how far a row departs from the model at a dose that no row like it got. No data can
# check it, so it is an assumption: the usual line between a small standardised difference and a material one.
LARGEST_DEPARTURE = 0.25
LEAST_STRATUM_SPREAD = 0.02  # of the dose's SD, so that the doubt rises smoothly beside a fixed dose

# A group's own departure from the outcome model
SPLIT_EVIDENCE = 25.0  # the χ² that a small tree needs for a split: beyond the luckiest of thousands
GROUP_SHAPE_SD = 0.7  # its effect may well be half or double the fitted one
GROUP_LINE_SD, GROUP_COVARIATE_SD = 4.0, 0.25  # in SDs of the outcome; the first is as good as unpenalised
GROUP_ROWS_A_COVARIATE, MOST_GROUP_COVARIATES = 30, 20

# How the flat test divides its level among shapes. Most effects are trends, so the line has the most
TEST_SHARES = SimpleNamespace(line=0.6, rank=0.15, hump=0.11, waves=0.04, steps=0.06, bumps=0.04, atoms=0.15)
SAME_EFFECT_SHARES = (0.7, 0.2, 0.1)  # likewise between groups: a line, a bend, a cubic

# The doses that a row plausibly gets
RARE_TAIL, LEAST_TAIL_ROWS = 0.025, 3  # of the rows like it, so many must have got as extreme a dose
NEAR_SDS = 0.25  # and some must have got a dose this near, in SDs of the dose
OMISSION_SIZES = (0.05, 0.1, 0.2, 0.4, 0.8)  # of what a row's curve omits, in SDs of the fitted values

# The smoother that joins the surface for single rows
SMOOTHER_INPUTS, SMOOTHER_CENTRES = 24, 64
SMOOTHER_TUNING_ROWS, SMOOTHER_ROWS = 3_000, 30_000
FIRST_RATE = 0.15  # per SD of an input: next to linear, unless the rows say otherwise
FIRST_SIZES = (0.7, 0.5, 0.35, 0.05, 0.35)  # of its parts, in SDs of the fitted values
LOG_SCALE_SD = 3.0  # how far the logarithm of a rate or a size may be from there
EVEN_WEIGHT_EVIDENCE = 80.0  # a χ²; held-out errors flatter a model whose terms were chosen on the same rows

# Times to an event
TIME_STEPS = 64  # each holds as many of the events, so that rounding a time to them errs in the second order
LEAST_ENDINGS = 10  # fewer events, or losses, cannot show whom they befall
HAZARD_DRIFT_SD = 0.3  # of a log hazard ratio's change over the follow-up, per unit of a feature
LEAST_FOLLOWED = 0.01  # a row stands for at most 100 that were lost, or √n

# Retraining
MATERIAL_CHANGE = 0.25  # of the effect's size; a smaller change needs no reason, however sure it is
