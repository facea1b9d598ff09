"""The works that reports cite."""

from crossnma_nb.report.document import Cite

ALTMAN = Cite(
    "Altman DG. Confidence intervals for the number needed to treat. BMJ 1998;317:1309–1312.",
    "10.1136/bmj.317.7168.1309",
)
BASELINE = Cite(
    "Dias S, Welton NJ, Sutton AJ, Ades AE. Evidence synthesis for decision making 5: the baseline natural "
    "history model. Med Decis Making 2013;33:657–670.",
    "10.1177/0272989X13485155",
)
CROSSNMA = Cite(
    "Hamza T, Schwarzer G, Salanti G. crossnma: an R package to synthesize cross-design evidence and "
    "cross-format data using network meta-analysis and network meta-regression. BMC Med Res Methodol "
    "2024;24:169.",
    "10.1186/s12874-023-02130-0",
)
DIC = Cite(
    "Spiegelhalter DJ, Best NG, Carlin BP, van der Linde A. Bayesian measures of model complexity and fit. "
    "J R Stat Soc Series B 2002;64:583–639.",
    "10.1111/1467-9868.00353",
)
FRAMEWORK = Cite(
    "Dias S, Sutton AJ, Ades AE, Welton NJ. Evidence synthesis for decision making 2: a generalized linear "
    "modeling framework for pairwise and network meta-analysis of randomized controlled trials. Med Decis "
    "Making 2013;33:607–617.",
    "10.1177/0272989X12458724",
)
HU = Cite(
    "Hu D, O'Connor AM, Wang C, Sargeant JM, Winder CB. How to conduct a Bayesian network meta-analysis. "
    "Front Vet Sci 2020;7:271.",
    "10.3389/fvets.2020.00271",
)
INTEGRATION = Cite(
    "Phillippo DM, Dias S, Ades AE, et al. Multilevel network meta-regression for population-adjusted "
    "treatment comparisons. J R Stat Soc Series A 2020;183:1189–1210.",
    "10.1111/rssa.12579",
)
JAGS = Cite(
    "Plummer M. JAGS: a program for analysis of Bayesian graphical models using Gibbs sampling. Proceedings "
    "of the 3rd International Workshop on Distributed Statistical Computing, Vienna, 2003."
)
PRISMA = Cite(
    "Hutton B, Salanti G, Caldwell DM, et al. The PRISMA extension statement for reporting of systematic "
    "reviews incorporating network meta-analyses of health care interventions: checklist and explanations. "
    "Ann Intern Med 2015;162:777–784.",
    "10.7326/M14-2385",
)
REGRESSION = Cite(
    "Dias S, Sutton AJ, Welton NJ, Ades AE. Evidence synthesis for decision making 3: heterogeneity—subgroups, "
    "meta-regression, bias, and bias-adjustment. Med Decis Making 2013;33:618–640.",
    "10.1177/0272989X13485157",
)
RHAT = Cite(
    "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC. Rank-normalization, folding, and localization: "
    "an improved R-hat for assessing convergence of MCMC. Bayesian Anal 2021;16:667–718.",
    "10.1214/20-BA1221",
)
SUCRA = Cite(
    "Salanti G, Ades AE, Ioannidis JPA. Graphical methods and numerical summaries for presenting results "
    "from multiple-treatment meta-analysis: an overview and tutorial. J Clin Epidemiol 2011;64:163–171.",
    "10.1016/j.jclinepi.2010.03.016",
)
TURNER = Cite(
    "Turner RM, Jackson D, Wei Y, Thompson SG, Higgins JPT. Predictive distributions for between-study "
    "heterogeneity and simple methods for their application in Bayesian meta-analysis. Stat Med "
    "2015;34:984–998.",
    "10.1002/sim.6381",
)
