import edu.anu.spice.Evaluation;
import edu.anu.spice.SceneGraph;
import edu.anu.spice.SpiceParser;
import edu.anu.spice.TupleSet;
import edu.stanford.nlp.pipeline.StanfordCoreNLP;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.json.simple.JSONValue;

/**
 * Calls the official SPICE classes for one JSON request on each input line.
 *
 * <pre>
 * {"parse": [sentence, ...]}                gives {sentence: [tuple, ...], ...}
 * {"test": [tuple, ...], "refs": [...]}     gives the F-score
 * </pre>
 *
 * SPICE's own command needs a JavaScript engine, which Java 15 dropped, and a native library for
 * its cache; this needs neither. The class file is shipped so that users need no compiler.
 * docs/extending.md says how to rebuild it.
 */
@SuppressWarnings("unchecked")
public final class SpiceServer extends SpiceParser {
    private SpiceServer(int threads) throws ReflectiveOperationException {
        super(null, threads, true);
        // SPICE's pipeline ends with named entities, which none of its rules reads.
        Properties properties = new Properties();
        properties.setProperty("annotators", "tokenize,ssplit,parse,lemma");
        properties.setProperty("threads", Integer.toString(threads));
        Field pipeline = annotator.getClass().getDeclaredField("pipeline");
        pipeline.setAccessible(true);
        pipeline.set(annotator, new StanfordCoreNLP(properties));
    }

    public static void main(String[] arguments) {
        try {
            PrintStream replies = new PrintStream(System.out, true, "UTF-8");
            System.setOut(System.err);
            SpiceServer server = new SpiceServer(Integer.parseInt(arguments[0]));
            BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
            for (String line = requests.readLine(); line != null; line = requests.readLine()) {
                Object reply = server.answer((Map<String, Object>) JSONValue.parse(line));
                replies.println(JSONValue.toJSONString(reply));
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1); // The parser's threads would keep the process alive.
        }
        System.exit(0);
    }

    private Object answer(Map<String, Object> request) {
        if (request.containsKey("parse")) {
            return generateTuples((List<String>) request.get("parse"));
        }
        return new Evaluation(scene(request.get("test")), scene(request.get("refs")), false, true).f;
    }

    private TupleSet scene(Object tuples) {
        SceneGraph graph = new SceneGraph(synonyms, true);
        for (List<String> tuple : (List<List<String>>) tuples) {
            graph.addTuple(new ArrayList<String>(tuple));
        }
        return new TupleSet(graph);
    }
}
