# Time one chain of an installed BNPmix. Arguments: data file, method, discount, iterations.
# Prints the CPU seconds, then the number of clusters at each iteration.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(BNPmix))
y <- as.matrix(read.table(arguments[1]))
d <- ncol(y)
prior <- list(strength = 1, discount = as.numeric(arguments[3]), m0 = rep(0, d), k0 = 0.2)
prior <- c(prior, if (d == 1) list(a0 = 2, b0 = 1) else list(n0 = d + 3, Sigma0 = 2 * diag(d)))
mcmc <- list(niter = as.integer(arguments[4]), nburn = 0, method = arguments[2], model = "LS",
             hyper = FALSE, print_message = FALSE)
set.seed(1)
time <- system.time(fit <- PYdensity(if (d == 1) as.vector(y) else y, mcmc, prior, list(out_type = "CLUST")))
clusters <- vapply(seq_len(nrow(fit$clust)), function(i) length(unique(fit$clust[i, ])), 0)
cat(time[["user.self"]], clusters, sep = "\n")
