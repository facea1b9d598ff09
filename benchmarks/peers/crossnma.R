# crossnma takes no prior for effects, intercepts or slopes: they keep its vague default.
source("common.R")

model_of <- function(job) {
  arms <- job$aggregate
  if (!is.null(arms)) arms$outcome <- arms$events
  uniform <- function(upper) sprintf("dunif(0, %s)", upper)
  arguments <- c(
    alist(trt = treatment, study = study, outcome = outcome, n = n, design = design),
    list(
      prt.data = job$participants, std.data = arms, sm = "OR", reference = job$treatments[1],
      trt.effect = job$effects, method.bias = "naive", split.regcoef = FALSE,
      prior.tau.trt = uniform(job$tau_upper),
      prior.tau.regw = uniform(job$slope_sd_upper), prior.tau.regb = uniform(job$slope_sd_upper)
    )
  )
  for (index in seq_along(job$covariates)) {
    arguments[[sprintf("cov%d", index)]] <- as.name(job$covariates[index])
    arguments[[sprintf("cov%d.ref", index)]] <- job$centre[[index]]
  }
  do.call(crossnma.model, Filter(Negate(is.null), arguments))
}

benchmark("crossnma", function(job) {
  # Adaptation discards its draws, so it serves as the burn-in. The default thinning would discard ESS.
  fit <- crossnma(
    model_of(job),
    n.adapt = job$warmup, n.burnin = 1, n.iter = job$draws, thin = 1, n.chains = job$chains
  )
  draws <- as.matrix(fit$samples)
  others <- job$treatments[-1]
  index <- seq_along(job$covariates)
  c(
    pick(draws, sprintf("d[%d]", fit$trt.key$trt.jags[match(others, fit$trt.key$trt.ini)]), others),
    if (job$effects == "random") pick(draws, "tau", "tau"),
    pick(draws, sprintf("b_%d", index), sprintf("interaction[%s]", job$covariates)),
    pick(draws, sprintf("tau.b_%d", index), sprintf("interaction_sd[%s]", job$covariates))
  )
})
