# What the runners share: read the job from the folder given as the argument, time it, write the draws.

# `fit` takes the job and returns a named list of draws, each with one chain after another.
benchmark <- function(package, fit) {
  for (name in c("jsonlite", package)) {
    if (!nzchar(system.file(package = name))) quit(status = 42)
  }
  load_everything(package)
  folder <- commandArgs(trailingOnly = TRUE)[1]
  job <- jsonlite::read_json(file.path(folder, "job.json"), simplifyVector = TRUE)
  job$covariates <- names(job$centre)
  for (kind in c("aggregate", "participants")) {
    path <- file.path(folder, paste0(kind, ".csv"))
    if (file.exists(path)) job[[kind]] <- read.csv(path, colClasses = c(study = "character"))
  }
  set.seed(job$seed)

  seconds <- system.time(draws <- fit(job))[["elapsed"]]

  writeBin(unlist(draws, use.names = FALSE), file.path(folder, "draws.bin"))
  result <- list(version = packageDescription(package)$Version, seconds = seconds, names = I(names(draws)))
  jsonlite::write_json(result, file.path(folder, "result.json"), auto_unbox = TRUE)
}

# R loads some imports at their first use, which would count towards the fit.
load_everything <- function(package) {
  library(package, character.only = TRUE)
  imports <- tools::package_dependencies(package, installed.packages(), which = "Imports")[[1]]
  for (name in imports) loadNamespace(name)
}

# Columns of a matrix of draws, under our names for them.
pick <- function(draws, columns, names) {
  setNames(lapply(columns, function(column) draws[, column]), names)
}

split_names <- function(treatment, versus) {
  sprintf("%s[%s vs %s]", c("direct", "indirect"), treatment, versus)
}
