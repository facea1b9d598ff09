# gemtc also monitors every arm's deviance: in 1.0-2, dic = FALSE ends in an error.
source("common.R")

fit_consistency <- function(job, model, sampling) {
  fit <- do.call(mtc.run, c(list(do.call(mtc.model, model)), sampling))
  others <- job$treatments[-1]
  draws <- as.matrix(relative.effect(fit, job$treatments[1], others)$samples)
  c(
    pick(draws, paste("d", job$treatments[1], others, sep = "."), others),
    if (job$effects == "random") pick(draws, "sd.d", "tau")
  )
}

# gemtc drops the third arm of a trial that holds the split pair, and multinma keeps it, so their
# estimates differ for comparisons in multi-arm trials.
fit_splits <- function(model, sampling) {
  fits <- do.call(mtc.nodesplit, c(model, sampling))
  splits <- lapply(unname(fits[names(fits) != "consistency"]), function(fit) {
    pair <- as.character(fit$model$split)
    pick(as.matrix(fit$samples), c("d.direct", "d.indirect"), split_names(pair[2], pair[1]))
  })
  do.call(c, splits)
}

benchmark("gemtc", function(job) {
  # Initial values come from pairwise fits, where meta's default REML can fail to converge and stop gemtc.
  meta::settings.meta(method.tau = "DL")
  arms <- with(job$aggregate, data.frame(study, treatment, responders = events, sampleSize = n))
  model <- list(
    network = mtc.network(arms), likelihood = "binom", link = "logit", n.chain = job$chains,
    linearModel = if (job$effects == "random") "random" else "fixed",
    re.prior.sd = job$effect_sd, hy.prior = mtc.hy.prior("std.dev", "dunif", 0, job$tau_upper)
  )
  sampling <- list(n.adapt = job$warmup, n.iter = job$draws)
  if (job$task == "node_split") fit_splits(model, sampling) else fit_consistency(job, model, sampling)
})
