package dev.verbena.testkit.runner;

import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs tests one after another on the calling thread. */
public final class SuiteRunner {
    private SuiteRunner() {}

    /**
     * {@code PATTERN SELECTOR...}: runs the tests whose {@code Topic.method} matches the regular expression. A selector is {@code
     * class:NAME} or {@code package:NAME}. The status is 0 only if there were tests and all passed, so one that gives up counts as a
     * failure. One that an annotation turns off does not.
     */
    public static void main(String[] args) {
        ResultPrinter results = new ResultPrinter(false);
        run(Stream.of(args).skip(1).toList(), Pattern.compile(args[0]).asPredicate(), results);
        System.exit(results.allPassed() ? 0 : 1);
    }

    static void run(List<String> selectors, Predicate<String> wanted, ResultPrinter results) {
        PostDiscoveryFilter filter =
                test -> FilterResult.includedIf(!(test.getSource().orElse(null) instanceof MethodSource method)
                        || wanted.test(ResultPrinter.nameOf(method)));
        LauncherDiscoveryRequestBuilder request =
                LauncherDiscoveryRequestBuilder.request().filters(filter);
        selectors.forEach(
                text -> request.selectors(DiscoverySelectors.parse(text).orElseThrow()));
        LauncherFactory.create().execute(request.build(), results);
    }
}
