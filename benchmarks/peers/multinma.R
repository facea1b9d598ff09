source("common.R")

network_of <- function(job) {
  reference <- job$treatments[1]
  # One class for all active treatments is how multinma makes their interactions common.
  classed <- function(data) transform(data, class = ifelse(treatment == reference, "control", "active"))
  parts <- list(
    if (!is.null(job$aggregate)) {
      set_agd_arm(classed(job$aggregate), study, treatment, r = events, n = n, trt_class = class)
    },
    if (!is.null(job$participants)) {
      set_ipd(classed(job$participants), study, treatment, r = outcome, trt_class = class)
    }
  )
  do.call(combine_network, c(Filter(Negate(is.null), parts), trt_ref = reference))
}

# multinma has no uniform prior. A flat one differs only where tau would reach the bound.
fit_model <- function(job, network, ...) {
  nma(
    network, ...,
    trt_effects = if (job$effects == "random") "random" else "fixed",
    prior_trt = normal(scale = job$effect_sd), prior_intercept = normal(scale = job$effect_sd),
    prior_het = flat(), prior_reg = normal(scale = job$slope_sd),
    chains = job$chains, cores = 1, warmup = job$warmup, iter = job$warmup + job$draws,
    seed = job$seed, refresh = 0
  )
}

reported <- function(job, fit) {
  random <- job$effects == "random"
  draws <- as.matrix(fit, pars = c("d", if (random) "tau"))
  others <- job$treatments[-1]
  c(pick(draws, sprintf("d[%s]", others), others), if (random) pick(draws, "tau", "tau"))
}

fit_splits <- function(job, network) {
  fits <- fit_model(job, network, consistency = "nodesplit")
  splits <- lapply(which(!is.na(fits$trt1)), function(row) {
    pair <- as.character(c(fits$trt1[row], fits$trt2[row]))
    draws <- as.matrix(fits$model[[row]], pars = c("d", "omega"))
    effect <- function(name) if (name == job$treatments[1]) 0 else draws[, sprintf("d[%s]", name)]
    indirect <- effect(pair[2]) - effect(pair[1])
    setNames(list(indirect + draws[, "omega"], indirect), split_names(pair[2], pair[1]))
  })
  do.call(c, splits)
}

margin_of <- function(covariate, arms) {
  mean <- as.name(covariate)
  sd <- paste0(covariate, "_sd")
  if (sd %in% names(arms)) {
    eval(bquote(distr(qnorm, mean = .(mean), sd = .(as.name(sd)))))
  } else {
    eval(bquote(distr(qbern, prob = .(mean))))
  }
}

fit_integrated <- function(job, network) {
  margins <- sapply(job$covariates, margin_of, job$aggregate, simplify = FALSE)
  fit <- fit_model(
    job, do.call(add_integration, c(list(network), margins)),
    regression = as.formula(sprintf("~ (%s) * .trt", paste(job$covariates, collapse = " + "))),
    class_interactions = "common",
    QR = TRUE, init_r = 0.1 # as in multinma's own psoriasis example
  )
  columns <- sprintf("beta[%s:.trtclassactive]", job$covariates)
  slopes <- as.matrix(fit, pars = "beta")[, columns, drop = FALSE]
  # multinma's effects hold at the covariates' overall means.
  shift <- drop(slopes %*% (unlist(job$centre) - fit$xbar[job$covariates]))
  draws <- reported(job, fit)
  draws[job$treatments[-1]] <- lapply(draws[job$treatments[-1]], `+`, shift)
  c(draws, pick(slopes, columns, sprintf("interaction[%s]", job$covariates)))
}

benchmark("multinma", function(job) {
  network <- network_of(job)
  switch(job$task,
    fit = reported(job, fit_model(job, network)),
    node_split = fit_splits(job, network),
    integrated = fit_integrated(job, network)
  )
})
